"""A plant that this computer drives itself, in real time, and named axes."""

import csv
import time

import numpy as np
import pytest

import picosla
from picosla.errors import BoardError, InputError
from picosla.plots.report import draw_run

AXES = {"coil": [0, 0.05, 0.11, 0.16, 0.3], "bias": range(-100, 100, 5)}
SLOW_INSTRUMENT = """
import datetime
now = lambda: datetime.datetime.now().timestamp()
shown = wanted = moved = 0
def apply(action):
    global shown, wanted, moved
    shown, wanted, moved = wanted, action, now()
def measure():
    return abs((wanted if now() - moved > 0.002 else shown) - 5)
"""


def response(coil, bias):
    return 1000 + 40 * (coil - 0.11) ** 2 + (bias - 35) ** 2 / 1000


@pytest.mark.parametrize("plant", [response, lambda setting: response(**setting)])
def test_a_function_is_tuned_in_the_users_units(plant):
    run = picosla.run(plant=plant, axes=AXES, iterations=600, seed=1)
    assert (run.summary["target"], run.best_setting) == ("host", {"coil": 0.11, "bias": 35})
    assert run.best_reading == pytest.approx(1000, abs=0.01)
    assert run.readings.tolist() == list(map(response, run.values["coil"], run.values["bias"]))


@pytest.mark.parametrize("scheme", ["auto", "adaptive"])
def test_the_start_comes_first_and_no_step_is_too_large(scheme):
    seen = []
    options = {"start": {"coil": 0.3, "bias": -90}, "max_step": {"bias": 10}, "scheme": scheme}
    run = picosla.run(plant=lambda **at: seen.append(at) or response(**at), axes=AXES, iterations=150, **options)
    assert (seen[0], run.values["bias"][0], seen[-1]) == (options["start"], -90, run.best_setting)
    assert np.abs(np.diff([setting["bias"] for setting in seen])).max() == 10


def test_axes_and_inputs_are_exported_and_drawn_by_name(tmp_path):
    began = time.monotonic()
    run = picosla.run(
        plant=lambda coil, bias: {"reading": response(coil, bias), "=heat": bias / 2},
        axes=AXES,
        units={"coil": "µH"},
        rate=200,
        iterations=100,
    )
    with picosla.export_run(run, tmp_path / "run.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert all(float(row["reading"]) == response(float(row["coil"]), int(row["bias"])) for row in rows)
    assert all(float(row["'=heat"]) == int(row["bias"]) / 2 for row in rows)
    assert 0.49 < float(rows[-1]["time"]) < time.monotonic() - began
    assert [axes.get_ylabel() for axes in draw_run(run).axes[:4]] == ["reading", "coil (µH)", "bias", "=heat"]
    assert np.load(picosla.export_run(run, tmp_path / "run.npz"))["coil"].tolist() == run.values["coil"].tolist()


def test_a_function_that_fails_is_parked_and_its_error_kept():
    seen = []

    def plant(coil, bias):
        seen.append(bias)
        return 1 / (bias == 20 or len(seen) < 9)

    with pytest.raises(BoardError, match="ZeroDivisionError") as raised:
        picosla.run(plant=plant, axes=AXES, safe={"bias": 20})
    assert (seen[-1], type(raised.value.__cause__)) == (20, ZeroDivisionError)


@pytest.mark.parametrize("port", ["host", "emulator"])
def test_an_instrument_is_read_only_once_it_has_settled(port, tmp_path, caplog):
    (tmp_path / "p.py").write_text(SLOW_INSTRUMENT)
    run = picosla.run(plant=tmp_path / "p.py", grid=[16], settle="3ms", iterations=100, port=port)
    assert (run.best_action, run.readings.tolist()) == (5, np.abs(run.actions - 5).tolist())
    assert ("real time" in caplog.text) == (port == "emulator")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"plant": "adc", "axes": None, "actions": 4, "rate": 10, "port": "host"}, "no pins"),
        ({"port": "emulator"}, "only on this computer"),
        ({"axes": {"time": [1, 2]}}, "cannot be called time"),
        ({"axes": {"a": [2, 1]}}, "must rise"),
        ({"start": {"gain": 1}}, "the axes are coil, bias"),
        ({"max_step": {"coil": 0.1}}, "does not reach from 0.16"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(InputError, match=words):
        picosla.run(**{"plant": response, "axes": AXES} | options)
