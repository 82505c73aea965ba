"""Which firmware this is. The build writes a hash of the source in here."""

BUILD = "unbuilt"
