"""The scheme for a graded reading on axes. It finds the best peak in few probes, and follows it as it moves.

It surveys the space, climbs the best hill with a quadratic model, follows the top with a small dither, and scouts the
other hills as often as they have been seen to change. docs/track.md explains it, and kernel.py is where to start.
"""

from typing import Any

from picosla_fw.dialect import Config
from picosla_fw.schemes import Scheme


def _cost(_levels: int, axes: int, _options: Config) -> tuple[float, float]:
    """While it follows a peak, as measured on the emulated chip. Above 8 axes its model has fewer terms."""
    usual = (200, 290, 330, 370)[max(axes, 1) - 1] if axes <= 4 else 150 * min(axes, 8) + 25 * max(axes - 8, 0)
    return usual, 1.4 * usual


SCHEME = Scheme(
    revision=1,
    summary="for a reading that is a number, on up to 16 axes",
    kernel=None,
    cost=_cost,
)


def __getattr__(name: str) -> Any:
    """`Search` is loaded on first use, since its kernel is large."""
    if name != "Search":
        raise AttributeError(name)
    from picosla_fw.schemes.track.search import Search

    return Search
