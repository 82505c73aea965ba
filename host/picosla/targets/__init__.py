"""What `--port` can name: a Pico, the emulator or the emulated chip."""
