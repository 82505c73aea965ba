import numpy as np
import pytest

from picosla.plots.style import save_figure
from picosla.plots.surface import surface_figure
from picosla.tables import Table, load_table


def marks(panel, marker):
    return [point for line in panel.lines if line.get_marker() == marker for point in line.get_xydata().tolist()]


def test_the_optima_are_marked_where_they_are():
    grid_panel = surface_figure(load_table("neville")).axes[1]
    assert marks(grid_panel, "*") == [[3.9, 2.0]]
    assert marks(grid_panel, "o") == [[0.9, 2.0]]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("grid", [None, (12,), (4, 3), (12, 1), (2, 3, 2)])
def test_every_shape_is_drawn_and_names_stay_text(tmp_path, grid):
    table = Table(np.random.default_rng(0).random(12), grid, name="$a_$")
    save_figure(surface_figure(table, fine=table), tmp_path / "surface.svg")
    assert "$a_$: 12 actions" in (tmp_path / "surface.svg").read_text(encoding="utf-8")
