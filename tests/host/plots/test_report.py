import dataclasses
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.plots.report import PANELS, draw_run, plot_run
from picosla.tables import Table
from sample_runs import as_real_plant, emulate, neville, without

LONG = 12_000  # enough to be drawn from bins


def panel(run, name, **options):
    return draw_run(run, panels=[name], **options).axes[0]


def labelled(axes, label):
    return [artist for artist in axes.get_children() if str(artist.get_label()).startswith(label)]


def bowl(*grid):
    distances = ((np.indices(grid) - 1) ** 2).sum(axis=0).ravel()
    return Table(distances / distances.max(), grid)


@pytest.mark.parametrize("first_action", [0, 1])
def test_the_map_shows_every_action_and_each_banks_optimum(first_action):
    run = neville(switch_every=1200)
    axes = panel(run, "map", first_action=first_action)
    dots = axes.collections[0].get_offsets()
    assert dots.tolist() == [[at, action + first_action] for at, action in enumerate(run.actions)]
    assert [mark.get_ydata()[0] - first_action for mark in labelled(axes, "optimum")] == [99, 28]
    assert [rule[0, 0] for rule in labelled(axes, "bank switch")[0].get_segments()] == [1200]


def test_a_long_map_shows_each_actions_share():
    run = without(neville(LONG), 2400, 3600)
    shares = panel(run, "map").images[0].get_array()
    assert shares.mask[:, 100:150].all()
    last_column = Counter(run.actions[-24:].tolist())
    assert shares[:, -1].filled(0).tolist() == [last_column[action] / 24 for action in range(128)]


def test_the_penalty_curve_follows_the_bank_in_force():
    run = emulate(np.array([[0.2, 0.6, 0.8], [1.0, 0.8, 0.4]]), 100, switch_every=60)
    axes = panel(run, "penalty")
    expected = [run.table.penalties[at // 60, action] for at, action in enumerate(run.actions)]
    assert labelled(axes, "each iteration")[0].get_ydata() == pytest.approx(expected)
    assert labelled(axes, "best possible")[0].get_ydata() == pytest.approx([0.2] * 60 + [0.4] * 40)


def test_binning_hides_no_spike():
    actions = np.full(LONG, 99, dtype=np.int32)
    actions[7777] = 0
    run = dataclasses.replace(neville(LONG), actions=actions)
    band = labelled(panel(run, "penalty"), "range")[0].get_paths()[0].vertices
    assert band[band[:, 1].argmax()] == pytest.approx([7777, run.table.penalties[0, 0]], rel=0.002)


@pytest.mark.parametrize(("readings", "width"), [(False, 40), (True, 10)])
def test_a_real_plants_curve_is_the_mean_of_what_it_gave(readings, width):
    run = as_real_plant(neville(), readings=readings)
    expected = (run.readings if readings else run.penalties).reshape(-1, width).mean(axis=1)
    (mean,) = labelled(panel(run, "penalty"), f"mean of {width} ")
    assert mean.get_ydata() == pytest.approx(expected, abs=1e-5)


def test_the_learning_curve_starts_uniform_and_predicts_the_visits():
    run = neville()
    chances = labelled(panel(run, "learning"), f"action {run.best_action}")[0].get_ydata()
    assert chances[0] == pytest.approx(1 / 128, abs=0.003)
    assert chances.mean() == pytest.approx(np.mean(run.actions == run.best_action), abs=0.03)


@pytest.mark.parametrize("iterations", [2000, LONG])
@pytest.mark.parametrize("lost", [1, 400])
def test_a_gap_is_shaded_and_no_line_crosses_it(iterations, lost):
    run = without(neville(iterations), 703, 703 + lost)
    figure = draw_run(run, panels=["map", "penalty", "learning"])
    assert f"{lost} lost" in figure.get_suptitle()
    for axes in figure.axes:
        shade = labelled(axes, "lost")[0].get_paths()[0].vertices[:, 0]
        assert (shade.min(), shade.max()) == (702.5, 702.5 + lost)
        assert axes.lines
        for line in axes.lines:
            x = line.get_xydata()[:, 0]
            assert not np.any((x[:-1] < 703 + lost) & (x[1:] >= 703))


def test_distribution_curves_accumulate_up_to_each_stage():
    run = without(neville(), 50, 80)
    axes = panel(run, "distribution", stages=[500, 100, 9999])
    assert [curve.get_label() for curve in axes.patches] == ["first 100", "first 500", "first 2,000"]
    for curve, records in zip(axes.patches, [70, 470, 1970], strict=True):
        visits = Counter(run.actions[:records].tolist())
        assert curve.get_data().values.tolist() == [visits[action] for action in range(128)]


def test_the_surface_puts_actions_where_the_table_does():
    run = neville()
    axes = panel(run, "surface")
    ((x, y),) = labelled(axes, "optimum")[0].get_xydata()
    assert (axes.xaxis.major.formatter(x), axes.yaxis.major.formatter(y)) == ("3.9", "2")
    discs = axes.collections[0]
    most_visited = Counter(run.actions.tolist()).most_common(1)[0][0]
    assert tuple(discs.get_offsets()[discs.get_sizes().argmax()]) == divmod(most_visited, 8)


def test_the_surface_counts_only_the_last_banks_visits():
    run = neville(switch_every=1990)
    discs = panel(run, "surface").collections[0].get_offsets()
    assert set(map(tuple, discs.tolist())) == {divmod(action, 8) for action in run.actions[1990:].tolist()}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: without(neville(50), 0, 50), id="no records"),
        pytest.param(lambda: emulate(np.array([0.2, 0.8]), 1), id="one record"),
        pytest.param(lambda: emulate(bowl(5), 50), id="one axis"),
        pytest.param(lambda: emulate(bowl(32, 32, 32), 50), id="three axes"),
        pytest.param(lambda: as_real_plant(neville(50), readings=True), id="real plant"),
        pytest.param(lambda: without(neville(switch_every=10), 1500, 2000), id="many switches, lost tail"),
    ],
)
def test_every_kind_of_run_is_drawn_with_its_target(make):
    run = make()
    figure = draw_run(run)
    figure.draw_without_rendering()
    assert [axes.get_label() for axes in figure.axes] == list(PANELS)
    assert run.target in figure.get_suptitle()


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_each_format_is_written_small(tmp_path, name, start):
    content = plot_run(neville(10_000), tmp_path / name).read_bytes()
    assert content.startswith(start)
    assert len(content) < 600_000


def test_a_tables_name_stays_text(tmp_path):
    name = r"$\x^$<b>&"
    run = emulate(Table(np.array([0.2, 0.8]), name=name), 5)
    drawing = ElementTree.parse(plot_run(run, tmp_path / "a.svg", panels=["map"]))
    assert name in "".join(drawing.getroot().itertext())


@pytest.mark.parametrize("options", [{"panels": ["maps"]}, {"stages": [0]}, {"stages": []}, {"stages": [2.5]}])
def test_bad_options_write_nothing(tmp_path, options):
    with pytest.raises(InputError, match=r"panel|stages"):
        plot_run(neville(), tmp_path / "a.png", **options)
    assert not list(tmp_path.iterdir())
