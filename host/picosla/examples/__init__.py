"""The plants of the worked examples in docs/examples. The solar and antenna ones need the `examples` extra."""
