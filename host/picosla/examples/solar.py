"""A string of solar modules under moving shade, feeding a bus of fixed voltage through a boost converter.

Action k is a duty cycle of k/128, which holds the string at (1 − k/128) of the bus. Action 0 draws nothing.
"""

import numpy as np
from numpy.typing import ArrayLike

from picosla.errors import InputError, MissingExtraError
from picosla.readers import units
from picosla.tables.axis_labels import AxisLabel
from picosla.tables.generate import Surface
from picosla.tables.table import MAX_BANKS, Floats, Table

SECTIONS = 9  # three 60-cell modules, with a bypass diode across each 20 cells
BUS_VOLTS = 120.0
FULL_SUN = 1000.0  # W/m²
DUTY_CYCLES = np.arange(128) / 128
MOMENTS = 240

# De Soto's parameters for one section of a made-up but typical 250 W module.
_SECTION = {"alpha_sc": 0.004, "a_ref": 0.52, "I_L_ref": 8.9, "I_o_ref": 3e-10, "R_sh_ref": 130.0, "R_s": 0.1}
_CELL_CELSIUS = 45.0
_BYPASS_VOLTS = 0.5
_AMPS = np.linspace(9.2, 0, 800)
_SHADOWS = 2
_LABEL = AxisLabel("duty cycle")


def string_power(irradiance: ArrayLike) -> Floats:
    """Watts at each duty cycle, for each row of W/m² on the sections."""
    try:
        from pvlib import pvsystem
    except ImportError:
        raise MissingExtraError("the solar example", "examples") from None
    light = np.atleast_2d(np.asarray(irradiance, dtype=float))
    diode = pvsystem.calcparams_desoto(light[..., None], _CELL_CELSIUS, **_SECTION)
    # Sections in series share a current. One that cannot carry it is bypassed.
    curves = np.maximum(pvsystem.v_from_i(_AMPS, *diode), -_BYPASS_VOLTS).sum(axis=1)
    volts = BUS_VOLTS * (1 - DUTY_CYCLES)
    return np.array([volts * np.interp(volts, curve, _AMPS) for curve in curves])


def moving_shade(seed: int = 0, moments: int = MOMENTS) -> Floats:
    """W/m² by moment and section, as two soft-edged shadows of random size and depth cross the string."""
    chance = np.random.default_rng(seed)
    light = np.full((moments, SECTIONS), FULL_SUN)
    progress = (np.arange(moments)[:, None] + 0.5) / moments
    for _ in range(_SHADOWS):
        reach, depth = chance.uniform(1, 3), chance.uniform(0.4, 0.8)
        first, last = chance.permutation([chance.uniform(-reach, 2), SECTIONS - 1 - chance.uniform(-reach, 2)])
        distance = np.abs(np.arange(SECTIONS) - (first + (last - first) * progress))
        light *= 1 - depth * np.clip(reach + 0.5 - distance, 0, 1)
    return light


def surface(*, seed: int = 0, banks: int = MOMENTS) -> Surface:
    """The share of the unshaded string's best power that is lost, with a bank for each moment of `moving_shade`."""
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}")
    power = string_power(moving_shade(seed, units.whole("the number of banks", banks, 1, MAX_BANKS)))
    unshaded = string_power(np.full(SECTIONS, FULL_SUN)).max()
    return Surface(
        Table((1 - power / unshaded).clip(0, 1).round(6), axes=(DUTY_CYCLES,), name="solar", labels=(_LABEL,)),
        notes=(f"A penalty is the share lost of {unshaded:.0f} W, the best without shade.",),
    )
