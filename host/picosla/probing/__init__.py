"""A plant whose actions the host chooses: one probe at a time, or as a Gymnasium environment."""

from picosla.probing.prober import Prober, Probes, probing

__all__ = ["Prober", "Probes", "probing"]
