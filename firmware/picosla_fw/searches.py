"""Begins the search of a main-loop scheme, such as `track`, for a stepped run and for a sweep alike."""

from collections.abc import Sequence
from typing import Any

from picosla_fw import hardware
from picosla_fw.axes import Axis
from picosla_fw.dialect import Config, Memory
from picosla_fw.protocol import LONGEST_REST_S, STEP_HZ
from picosla_fw.schemes import module_of


def begin_search(
    config: Config, description: Config, axes: Sequence[Axis], hints: bytes, rest: Sequence[int]
) -> tuple[Any, Memory]:
    """Returns the search and the memory that it learns in. `hints` is empty if nothing is excluded."""
    kind = module_of(config["scheme"]).Search
    memory = hardware.Buffer(kind.memory_bytes(axes))
    search = kind(
        axes,
        memory,
        maximise=config["maximise"],
        good_enough=description.get("good_enough"),
        excluded=hints or None,
        suggestions=description.get("suggestions", []),
        rest=rest,
        longest_rest=LONGEST_REST_S * STEP_HZ // config["period"],
    )
    search.begin(config["seed"])
    return search, memory
