"""The look that all figures share, and saving them. Figures are built without pyplot, so need no display."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from picosla.files import PathLike, replacing
from picosla.labels import printable

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
ORANGE = "#E69F00"
SKY = "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
INK = "#222222"
GREY = "#777777"
COLOUR_MAP = "viridis"

_STYLE: dict[str, Any] = {
    "axes.edgecolor": INK,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "figure.titlesize": 11,
    "font.size": 9,
    "image.cmap": COLOUR_MAP,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "picosla",  # the same figure gives the same file
    "text.parse_math": False,  # a "$" in a file name is a dollar sign
    "xtick.labelsize": 8,
    "xtick.major.width": 0.6,
    "ytick.labelsize": 8,
    "ytick.major.width": 0.6,
}
_NO_DATE: dict[str, dict[str, Any]] = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


@contextmanager
def figure_style() -> Iterator[None]:
    """Build figures inside this. Mathtext is off, so give a log axis a plain tick formatter."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write the figure in the format of the path's suffix, whole or not at all."""
    path = Path(path)
    with figure_style(), replacing(path) as draft:
        for text in figure.findobj(Text):
            text.set_text(printable(text.get_text()))
        figure.savefig(draft, metadata=_NO_DATE.get(path.suffix.lower()))
