"""Which firmware this is. The build writes in a hash of the source, and the revision of each scheme."""

BUILD = "unbuilt"
REVISIONS: dict[str, int] = {}
