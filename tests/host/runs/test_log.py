import random
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import picosla
from picosla.board.frames import Frame
from picosla.errors import InputError
from picosla.runs.log import HEADER
from picosla.runs.options import resolve
from picosla.runs.running import run_to_log


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "run.sla"
    run = picosla.run("neville", scheme="lrp", iterations=3000, seed=7, switch_at=900, port="emulator", output=path)
    return run, path.read_bytes()


def opened(content, tmp_path):
    (tmp_path / "copy.sla").write_bytes(content)
    return picosla.load(tmp_path / "copy.sla")


def test_any_one_damaged_byte_costs_a_block_at_most_and_is_reported(logged, tmp_path):
    whole, content = logged
    rng, losses = random.Random(0), []
    for _ in range(300):
        damaged = bytearray(content)
        damaged[rng.randrange(len(damaged))] ^= rng.randrange(1, 256)
        run = opened(damaged, tmp_path)
        assert np.array_equal(run.actions, whole.actions[run.iterations])
        assert run.summary["lost_records"] == 3000 - len(run.actions) == sum(length for _, length in run.gaps)
        assert (run.best_action, run.settings) == (whole.best_action, whole.settings)
        losses.append(run.summary["lost_records"])
    assert 0 < max(losses) <= 992


def test_a_log_cut_anywhere_opens_as_far_as_it_goes(logged, tmp_path):
    whole, content = logged
    lengths = []
    for end in range(content.index(b"\xa5\x5aB"), len(content) - 300, 97):
        run = opened(content[:end], tmp_path)
        assert run.actions.tolist() == whole.actions[: len(run.actions)].tolist()
        assert run.summary["ending"] == "unknown"
        lengths.append(len(run.actions))
    assert lengths == sorted(lengths)
    assert (lengths[0], lengths[-1] > 2400) == (0, True)


def test_other_files_and_newer_formats_are_refused(tmp_path):
    with pytest.raises(InputError, match="not a run log"):
        opened(random.Random(0).randbytes(10_000), tmp_path)
    with pytest.raises(InputError, match="newer picosla"):
        opened(Frame(HEADER, b'{"format": 99}').encode(), tmp_path)


@pytest.mark.parametrize("name", ["table", "adc"])
def test_a_log_of_format_1_opens_whole_and_repeats(name, tmp_path):
    """These files are as the first release wrote them. Never write them again."""
    stored = Path(__file__).with_name("format_1") / name
    run = picosla.load(stored.with_suffix(".sla"))
    assert picosla.export_run(run, tmp_path / "run.csv").read_text() == stored.with_suffix(".csv").read_text()
    run_to_log(run.settings, tmp_path / "again.sla", port="emulator")
    assert picosla.load(tmp_path / "again.sla").actions.tolist() == run.actions.tolist()


def test_capture_takes_no_more_memory_for_a_longer_run(tmp_path):
    peaks = []
    for iterations in (100, 4000, 60_000):
        settings = resolve([0.2, 0.8], scheme="lrp", iterations=iterations)
        tracemalloc.start()
        run_to_log(settings, tmp_path / "run.sla", port="emulator")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 30_000
