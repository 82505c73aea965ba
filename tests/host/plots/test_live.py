import os
import subprocess
import sys
import time

import pytest

import picosla
from picosla.plots.live import Tail


@pytest.mark.parametrize("step", [777, 50_000])
def test_the_tail_is_the_end_of_the_log_and_stays_small(tmp_path, step):
    options = {"port": "emulator", "iterations": 60_000, "scheme": "lrp", "rate": "50kHz", "switch_every": 7000}
    whole = picosla.run("neville", output=tmp_path / "whole.sla", **options)
    content, growing = (tmp_path / "whole.sla").read_bytes(), tmp_path / "growing.sla"
    tail = Tail(growing, window_bytes=10_000)
    for end in range(step, len(content) + step, step):
        growing.write_bytes(content[:end])
        if run := tail.look():
            assert len(run.actions) <= 10_000
            assert not run.gaps
            assert run.actions.tolist() == whole.actions[run.iterations].tolist()
            assert run.banks.tolist() == whole.banks[run.iterations].tolist()
    assert (run.iterations[-1], run.summary["ending"], tail.look()) == (59_999, "finished", None)
    assert len(run.actions) > 7000


def test_with_no_display_a_picture_follows_the_run_and_nothing_outlives_a_kill(tmp_path):
    command = [sys.executable, "-m", "picosla", "run", "neville", "--port", "emulator", "--live", "-o", "r.sla"]
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(
        [*command, "--iterations", "0"], cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"}, **streams
    )
    try:
        deadline = time.monotonic() + 100
        while not (tmp_path / "r.live.png").exists():
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)
    finally:
        process.kill()
    said = process.communicate(timeout=40)[1]  # the pipe ends only when the plotter has too
    assert "r.live.png" in said
    assert "Traceback" not in said
    assert (tmp_path / "r.live.png").read_bytes().startswith(b"\x89PNG")
