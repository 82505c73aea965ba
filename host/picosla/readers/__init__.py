"""Readers of what people type and save: quantities, sheets and TOML documents."""
