"""A relay-switched L-network between a 50 Ω transmitter and a measured antenna. Its parts are ideal.

An action is side << 14 | inductors << 7 | capacitors, a bit for each relay. Each part is larger than all the
smaller ones together, so plain binary codes rise in value and the grid needs no reordering.
"""

import io
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError, MissingExtraError
from picosla.files import PathLike, check_input
from picosla.readers import units
from picosla.tables.axis_labels import AxisLabel
from picosla.tables.generate import Surface
from picosla.tables.table import Floats, Table

LINE_OHMS = 50.0
INDUCTORS_UH = (0.05, 0.11, 0.22, 0.45, 1.0, 2.2, 4.5)
CAPACITORS_PF = (10, 22, 47, 100, 220, 470, 1000)
GRID = (2, 128, 128)
LABELS = (
    AxisLabel("side", relays=True),
    AxisLabel("L", "µH", log=True, relays=True),
    AxisLabel("C", "pF", log=True, relays=True),
)
GOOD_SWR = 1.5
MAX_BYTES = 16 << 20

# A comment may hold any bytes, and the parser takes some words in one for data. Only HFSS's impedances are data.
_COMMENT = re.compile(r"!(?! Port Impedance\s*[-+]?\d).*")
_RELAYS = np.arange(128)[:, None] >> np.arange(7) & 1
MICROHENRIES: Floats = (_RELAYS @ np.array(INDUCTORS_UH)).round(2)
PICOFARADS: Floats = _RELAYS @ np.array(CAPACITORS_PF, dtype=float)


def reflected_power(impedance: complex, hertz: float) -> Floats:
    """|Γ|² at the transmitter, for each action. The capacitor is across the antenna on side 0, the line on side 1."""
    series = 2j * np.pi * hertz * 1e-6 * MICROHENRIES[:, None]
    shunt = 2j * np.pi * hertz * 1e-12 * PICOFARADS
    coil_and_load = impedance + series
    seen = np.stack([series + impedance / (1 + shunt * impedance), coil_and_load / (1 + shunt * coil_and_load)])
    return (np.abs((seen - LINE_OHMS) / (seen + LINE_OHMS)) ** 2).clip(0, 1).ravel()


def swr_table(impedance: complex, hertz: float) -> Floats:
    """The standing-wave ratio of each action, in latch order; reshape it to GRID for side, L and C."""
    return swr(reflected_power(impedance, hertz))


def swr(reflected: Floats) -> Floats:
    magnitude = np.sqrt(reflected)
    with np.errstate(divide="ignore"):
        return (1 + magnitude) / (1 - magnitude)


@dataclass(frozen=True)
class Antenna:
    """An antenna's reflection at each frequency, as a network analyser measured it."""

    name: str
    frequencies: Floats  # Hz, rising
    reflections: NDArray[np.complex128]  # S11
    reference: complex  # Ω

    def impedance(self, hertz: float) -> complex:
        """S11 is interpolated, since it moves smoothly where the impedance does not."""
        low, high = self.frequencies[[0, -1]]
        if not low * (1 - 1e-12) <= hertz <= high * (1 + 1e-12):
            raise InputError(
                f"{self.name} covers {low / 1e6:g}MHz to {high / 1e6:g}MHz, and --frequency is {hertz / 1e6:g}MHz"
            )
        reflection = complex(np.interp(hertz, self.frequencies, self.reflections))
        if abs(reflection) >= 1:
            raise InputError(
                f"{self.name} reflects all it is sent at {hertz / 1e6:g}MHz (|S11| is {abs(reflection):.4g}), "
                "so no tuner can match it; check the analyser's calibration"
            )
        return self.reference * (1 + reflection) / (1 - reflection)


def read_s1p(path: PathLike) -> Antenna:
    """Read S11 from a Touchstone file of one port or two."""
    try:
        from skrf.io.touchstone import Touchstone  # not skrf.Network, which tries a file as a pickle first
    except ImportError:
        raise MissingExtraError("reading a Touchstone file", "examples") from None
    path = check_input(Path(path), most_bytes=MAX_BYTES, too_large=f"the limit of {MAX_BYTES >> 20} MiB")
    text = io.StringIO(_COMMENT.sub("", path.read_text(encoding="utf-8-sig", errors="replace")))
    text.name = path.name  # its suffix gives the number of ports
    try:
        with warnings.catch_warnings(action="ignore"):
            file = Touchstone(text)
        frequencies, parameters = file.get_sparameter_arrays()
        if not len(frequencies):
            raise ValueError("it has no rows")
        reflections, reference = parameters[:, 0, 0], complex(np.ravel(file.z0)[0])
    except Exception as cause:  # the parser has no error of its own
        raise InputError(
            f"cannot read {path} ({cause}); a Touchstone file has a line like '# Hz S RI R 50', "
            "then rows of three numbers (nine in an .s2p) with decimal points and spaces between"
        ) from None
    if not (np.isfinite(frequencies).all() and np.isfinite(reflections).all() and 0 < reference.real < np.inf):
        raise InputError(f"{path} must hold finite numbers, and a reference above 0 Ω")
    order = np.argsort(frequencies, kind="stable")
    return Antenna(path.stem, frequencies[order], reflections[order], reference)


def surface(path: PathLike, *, frequency: str | float | None) -> Surface:
    """The tuner's table at one frequency. A penalty is the share of the power that is reflected."""
    if frequency is None:
        raise InputError("a Touchstone file needs --frequency, such as 7.1MHz")
    try:
        hertz = units.hertz(re.sub("(?i)mhz", "MHz", str(frequency)))  # nobody tunes an antenna in millihertz
    except InputError:
        raise InputError(f"cannot read {frequency!r}; write --frequency like 7.1MHz or 7100kHz") from None
    antenna = read_s1p(path)
    impedance = antenna.impedance(hertz)
    reflected = reflected_power(impedance, hertz)
    ratios = swr(reflected)
    note = (
        f"The antenna is {impedance.real:.1f}{impedance.imag:+.1f}j Ω, an SWR of {ratios[0]:.2f}. The best setting "
        f"gives {ratios.min():.2f}, and {np.sum(ratios < GOOD_SWR):,} give under {GOOD_SWR}."
    )
    return Surface(
        Table(reflected.round(9), axes=(np.arange(2.0), MICROHENRIES, PICOFARADS), name=antenna.name, labels=LABELS),
        notes=(note,),
    )
