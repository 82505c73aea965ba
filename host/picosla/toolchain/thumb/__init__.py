"""Compiles a scheme's own kernel to ARM Thumb code for the board.

Viper would run the same source, but it boxes every argument of every call and spends 24 bytes on a comparison. A kernel
of a hundred functions then outgrows the Pico's heap. Here they call one another directly.
"""
