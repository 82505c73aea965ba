import dataclasses
import threading
import time
from collections import Counter

import pytest

import picosla
from picosla.errors import InputError
from picosla.runs.options import resolve
from picosla.sweeps import calibration, platforms
from picosla.sweeps.chunks import run_chunk
from picosla.sweeps.scaling import Model


@pytest.mark.parametrize("workers", [1, 2, 7, 1000])
def test_with_no_communication_it_is_amdahls_law(workers):
    model = Model(work=1e9, rate=1e7, serial=0.05)
    assert model.seconds(1) / model.seconds(workers) == pytest.approx(1 / (0.05 + 0.95 / workers))


def test_load_chunks_and_communication_each_take_their_toll():
    model = Model(work=12, rate=1, cores=4)
    assert (model.seconds(4), model.seconds(8), model.best_workers(16)) == (3, 3, 4)
    assert dataclasses.replace(model, load=4).seconds(4) == 6
    assert dataclasses.replace(model, pieces=6).seconds(4) == pytest.approx(4)  # two rounds of chunks of 2
    assert dataclasses.replace(model, pieces=1).seconds(4) == pytest.approx(12)
    assert dataclasses.replace(model, handovers=100, event_seconds=0.2).best_workers(4) == 1


def test_processes_share_the_cores_but_not_the_lock():
    model = Model(work=12, rate=1, cores=4, serial=1)
    assert [model.speed_of_processes(threads) for threads in ([4], [1] * 4, [1] * 8)] == [1, 4, 4]


def test_auto_takes_the_platform_that_is_predicted_to_be_faster(monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        for rate, expected in ((1e-6, "dask"), (1e6, "threads")):
            monkeypatch.setattr(platforms, "calibrate", lambda *_, rate=rate: Model(work=1, rate=rate))
            (result,) = picosla.sweep("needle", scheme="lrp", platform="auto", scheduler=local.scheduler_address)
            assert result.platform == expected


def test_a_sweep_takes_the_workers_that_the_model_chooses(monkeypatch):
    monkeypatch.setattr(platforms, "cores", lambda: 8)
    monkeypatch.setattr(platforms, "calibrate", lambda *_: Model(work=12, rate=1, cores=3))
    (result,) = picosla.sweep("needle", scheme="lrp", runs=20)
    assert (result.workers, result.predicted_seconds) == (3, 4)
    with pytest.raises(InputError, match="needs it"):
        picosla.sweep("needle", platform="dask")


def test_calibration_finds_the_cost_of_a_machine(monkeypatch):
    """This one takes 1 ms for a chunk, 20 µs for a run and 100 ns for an iteration."""
    monkeypatch.setattr(calibration, "remember", lambda factors: None)
    monkeypatch.setattr(calibration, "present_load", lambda seconds: 0)
    monkeypatch.setattr(calibration, "_cpu_seconds", lambda c: 1e-3 + 20e-6 * len(c.seeds) + 1e-7 * c.iterations)
    for iterations, runs, chunks in [(100, 128_000, 1000), (10**8, 3, 3)]:
        case = resolve("needle", scheme="lrp", iterations=iterations, paced=False)
        truth = 1e-3 * chunks + runs * (20e-6 + 1e-7 * iterations)
        assert calibration.calibrate([case], runs, 1).seconds(1) == pytest.approx(truth, rel=0.02)


def test_waiting_work_leaves_a_loaded_worker(monkeypatch):
    done, slow = Counter(), []

    def loaded(chunk, pulse):
        slow.append(threading.get_ident())
        done[slow[0] == threading.get_ident()] += 1
        while slow[0] == threading.get_ident() and done.total() < 40:
            time.sleep(0.01)
        return run_chunk(chunk, pulse)

    monkeypatch.setattr(platforms, "run_chunk", loaded)
    picosla.sweep("needle", scheme="lrp", runs=40 * 128, iterations=2, workers=2)
    assert done == {True: 1, False: 39}
