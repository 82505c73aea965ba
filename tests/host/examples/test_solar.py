"""The string against pvlib's own maximum power point, and against what bypass diodes must do."""

import numpy as np
import pytest

from picosla.examples import solar

pvsystem = pytest.importorskip("pvlib.pvsystem")


@pytest.mark.parametrize("light", [300.0, 1000.0])
def test_an_even_light_gives_the_power_of_its_sections(light):
    section = pvsystem.singlediode(*pvsystem.calcparams_desoto(light, solar._CELL_CELSIUS, **solar._SECTION))
    power = solar.string_power([light] * 9)[0]
    assert power.max() == pytest.approx(9 * section["p_mp"], rel=0.003)
    assert power[0] == 0


def test_shade_makes_a_second_peak_where_the_shaded_sections_are_bypassed():
    unshaded, shaded = solar.string_power([[1000] * 9, [1000] * 6 + [300] * 3])
    peaks = np.flatnonzero((shaded[1:-1] > shaded[:-2]) & (shaded[1:-1] > shaded[2:]))
    assert len(peaks) == 2
    assert shaded.max() == pytest.approx(unshaded.max() * 6 / 9, rel=0.04)


def test_the_best_duty_cycle_moves_with_the_shade():
    table = solar.surface().table
    assert np.ptp(table.penalties.argmin(axis=1)) > 20
    assert table == solar.surface().table != solar.surface(seed=1).table
