import json
import subprocess
import sys

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.tables import Table, load_table, parse_grid
from picosla.tables.optima import optima


@pytest.mark.parametrize(
    ("stride", "reported", "grid"), [(1, 100, (16, 8)), (2, 51, (16, 4)), (4, 26, (16, 2)), (8, 13, (16,))]
)
def test_neville_has_the_reports_optima(stride, reported, grid):
    table = load_table("neville", stride=stride, actions=128 // stride, grid=grid)
    assert table.penalties[0].argmin() + 1 == reported
    assert table.grid == grid


@pytest.mark.parametrize(("stride", "low"), [(1, 0.025), (8, 0.71)])
def test_neville_has_the_reports_ranges(stride, low):
    penalties = load_table("neville", stride=stride).penalties[0]
    assert (penalties.min(), penalties.max()) == (
        pytest.approx(low, abs=0.002),
        pytest.approx(0.85, abs=0.006),
    )


def test_needle():
    table = load_table("needle")
    assert table.grid is None
    assert table.prom.tolist() == [[223] * 40 + [64] + [223] * 87]


def test_a_stride_keeps_each_entry_at_its_coordinates():
    table = Table(np.random.default_rng(0).random(120), (5, 6, 4))
    kept = {stride: table.strided(stride) for stride in range(1, 120)}
    assert [kept[stride].grid for stride in (2, 3, 8, 16, 48)] == [(5, 6, 2), None, (5, 3), None, (3,)]
    for stride, strided in kept.items():
        np.testing.assert_array_equal(strided.penalties, table.penalties[:, ::stride])
        for name, column in strided.coordinates.items():
            np.testing.assert_array_equal(column, table.coordinates[name][::stride])


@pytest.mark.parametrize("source", ["neville", np.random.default_rng(0).random((3, 5))])
def test_json_is_lossless(source):
    table = load_table(source)
    stored = json.loads(json.dumps(table.to_json()))
    assert Table.from_json(stored) == table != table.strided(2)
    for damage in ({"version": 3}, {"actions": 7}, {"penalties": stored["penalties"][:-8]}):
        with pytest.raises(InputError):
            Table.from_json(stored | damage)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ([0.5], {}, "2 to 32,768"),
        (np.zeros(32769), {}, "2 to 32,768"),
        (np.zeros((257, 2)), {}, "256"),
        ([0.5, np.nan], {}, "action 1"),
        ([[0.5, 0.5], [0.5]], {}, "one length"),
        ("nevile", {}, "neither a file"),
        ("neville", {"actions": 64}, "128 actions, not 64"),
        ("neville", {"actions": 128, "stride": 2}, "64 actions, not 128"),
        ("neville", {"grid": (8, 16)}, "16x8, not 8x16"),
        ("neville", {"banks": 1}, "2 bank"),
        ("neville", {"stride": 0}, "stride"),
        ("needle", {"grid": "8x8"}, "128 actions"),
    ],
)
def test_mismatches_are_refused(source, options, cause):
    with pytest.raises(InputError, match=cause):
        load_table(source, **options)


@pytest.mark.parametrize("text", ["", "16x", "1", "0x8", "2x2x2x2", "256x256", "-4"])
def test_bad_grids(text):
    with pytest.raises(InputError):
        parse_grid(text)


def test_optima():
    assert optima(load_table("neville")) == [99, 19]  # the formula peaks at x = 4 and x = 1, with y = 2
    shelf_and_flat_bottom = Table(np.array([0.5, 0.5, 0.4, 0.9, 0.1, 0.1]), (6,))
    assert optima(shelf_and_flat_bottom) == [4, 2]


def test_importing_is_light():
    code = "import sys, picosla.tables; print({'matplotlib', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
