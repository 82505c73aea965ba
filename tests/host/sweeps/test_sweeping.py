import csv
import json
import os
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from picosla.cli import main
from picosla.errors import InputError, MissingExtraError
from picosla.schemes import KERNEL_SCHEMES
from picosla.sweeps.cases import expand, parse_range
from picosla.sweeps.results import share_interval, students_t

WIDE = np.random.default_rng(5).uniform(0.1, 0.9, (3, 300))


@pytest.mark.parametrize("scheme", KERNEL_SCHEMES)
@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("neville", {"bank": 1, "switch_at": "150,151,400", "noise_bits": 4, "exclude": "99,4-7", "prior": "neville"}),
        ("neville", {"stride": 2}),
        (WIDE, {"switch_every": 70, "grid": "20x15"}),
    ],
)
def test_run_i_is_the_run_with_seed_k_plus_i(scheme, table, options):
    options = options | {"scheme": scheme, "iterations": 600}
    (result,) = picosla.sweep(table, runs=131, seed=7, keep_actions=True, **options)
    for index in (1, 130):  # after another run in the same arena, and in a later chunk
        run = picosla.run(table, port="emulator", seed=7 + index, **options)
        least = np.where(run.settings.allowed, run.table.penalties, 1).min(axis=1)
        assert np.array_equal(result.actions[index], run.actions)
        assert result.best_actions[index] == run.best_action
        assert result.mean_penalties[index] == run.penalties.mean()
        assert result.regrets[index] == pytest.approx(
            (run.table.penalties[run.banks, run.actions] - least[run.banks]).sum()
        )
        assert result.found[index] == (run.table.penalties[run.banks[-1], run.best_action] == least[run.banks[-1]])


def test_curves_are_right_across_many_rings():
    options = {"scheme": "lrp", "iterations": 300_001, "switch_every": 50_000}
    (result,) = picosla.sweep(WIDE, runs=4, keep_actions=True, **options)
    banks = np.arange(300_001) // 50_000 % 3
    excess = WIDE[banks, result.actions] - WIDE.min(axis=1)[banks]
    ends, mean, margin = result.regret_curve
    so_far = excess.cumsum(axis=1)[:, ends - 1]
    assert mean == pytest.approx(so_far.mean(axis=0))
    assert margin == pytest.approx(3.182 * so_far.std(axis=0, ddof=1) / 2, rel=1e-3)
    assert result.on_best_curve.mean[-1] == pytest.approx((excess[:, ends[-2] :] == 0).mean())


def test_a_scheme_that_never_learns_has_the_regret_of_chance():
    (result,) = picosla.sweep([0.1, 0.3, 0.5, 0.9], scheme="lri", alpha=1, runs=400, iterations=1000)
    assert result.mean_regret == pytest.approx(350, abs=2 * result.regret_margin)
    assert result.regret_margin == pytest.approx(1.96 * np.sqrt(1000 * 0.0875 / 400), rel=0.15)


def test_ties_count_as_best():
    (result,) = picosla.sweep([0.1, 0.9, 0.9, 0.1], scheme="lrp", runs=50)
    assert set(result.best_actions) == {0, 3}
    assert result.found_best == 1


def test_wilson_interval_matches_newcombes_example():
    assert share_interval(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert share_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_students_t_matches_its_tables():
    assert [students_t(runs) for runs in (2, 3, 11, 10**6)] == pytest.approx([12.706, 4.303, 2.228, 1.96], abs=1e-3)


def test_ranges_apply_to_the_schemes_that_have_the_option():
    assert parse_range("0.1:0.9:5", "--alpha") == [0.1, 0.3, 0.5, 0.7, 0.9]
    cases = expand("needle", ["lrp", "lri"], alpha="0.25,0.5", beta=[0.9, 0.99], addie_bits="8")
    assert [(each.scheme, each.options["alpha"], each.options.get("beta")) for each in cases] == [
        *(("lrp", alpha, beta) for alpha in (0.25, 0.5) for beta in (0.9, 0.99)),
        *(("lri", alpha, None) for alpha in (0.25, 0.5)),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": "0.1:0.9"}, "FIRST:LAST:COUNT"),
        ({"alpha": "0:1:999999999"}, "FIRST:LAST:COUNT"),
        ({"alpha": "0,5"}, "from 0 to 1"),
        ({"alpha": "nan"}, "from 0 to 1"),
        ({"alpha": "0:1:100", "beta": "0:1:100"}, "10,000 cases"),
        ({"scheme": "lri", "beta": 0.9}, "not of lri"),
        ({"scheme": "nothing"}, "no scheme"),
        ({"addie_bits": 40}, "4 to 16"),
        ({"iterations": 0}, "must end"),
        ({"runs": 0}, "--runs"),
        ({"workers": 0}, "--workers"),
        ({"seed": 2**64 - 1}, "2\\^64"),
        ({"keep_actions": True, "iterations": 10**9}, "keep_actions"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        picosla.sweep("needle", **{"scheme": "lrp"} | options)


def test_memory_does_not_grow_with_iterations():
    def peak(iterations):
        tracemalloc.start()
        picosla.sweep("neville", scheme="lrp", runs=1, iterations=iterations, switch_every=1000)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    picosla.sweep("neville", scheme="lrp", runs=1)
    assert peak(10_000_000) < 1.5 * peak(1_000_000)


def interrupted(**options):
    """A sweep that would take days, and so fails by the time limit if it cannot be stopped."""
    picosla.sweep("needle", scheme="lrp", runs=1, **options)
    threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        picosla.sweep("needle", scheme="lrp", runs=50, iterations=10**12, **options)


def test_ctrl_c_stops_the_threads():
    interrupted()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("ThreadPoolExecutor")]


def test_threads_and_a_cluster_agree_and_ctrl_c_frees_the_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"scheme": ["lrp", "lri"], "runs": 300, "iterations": 500, "switch_at": 200}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as local:
        interrupted(scheduler=local.scheduler_address)
        remote = picosla.sweep("neville", scheduler=local.scheduler_address, **options)
    assert (remote[0].platform, remote[0].workers) == ("dask", 2)
    for workers in (1, 3):
        for ours, theirs in zip(picosla.sweep("neville", workers=workers, **options), remote, strict=True):
            assert np.array_equal(ours.regrets, theirs.regrets)
            assert np.array_equal(ours.regret_curve, theirs.regret_curve)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtraError, match="dask"):
        picosla.sweep("needle", scheduler="unused")


def test_the_command_writes_only_what_is_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["sweep", "neville", "--scheme", "lrp", "--scheme", "lri", "--alpha", "0.1:0.9:5", "--runs", "1", "--json"]
    results = json.loads(CliRunner().invoke(main, words).stdout)["results"]
    assert len(results) == 10
    assert not list(tmp_path.iterdir())

    assert CliRunner().invoke(main, [*words, "-o", "x.csv"]).exit_code == 0
    rows = list(csv.DictReader((tmp_path / "x.csv").read_text().splitlines()))
    assert [float(row["mean_regret"]) for row in rows] == [each["mean_regret"] for each in results]
    assert (tmp_path / "x.png").read_bytes().startswith(b"\x89PNG")
    assert "--force" in CliRunner().invoke(main, [*words, "-o", "x.csv"]).stderr


def test_a_graded_sweep_takes_the_actions_of_a_simulated_voltage():
    options = {"iterations": 300, "switch_at": 150, "simulate_noise": 0.02, "exclude": "40-44"}
    results = picosla.sweep("neville", scheme=["track", "adaptive"], runs=2, seed=3, keep_actions=True, **options)
    for result in results:
        scheme = result.settings.scheme
        run = picosla.run(plant="adc", simulate="neville", scheme=scheme, seed=4, rate=100, port="emulator", **options)
        assert (result.actions[1].tolist(), result.best_actions[1]) == (run.actions.tolist(), run.best_action)
