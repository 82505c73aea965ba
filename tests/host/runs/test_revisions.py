"""Logs and saved state outlive changes to the schemes, and a run is planned from what the board says."""

import dataclasses
import json
import random
import shutil
from pathlib import Path

import pytest

import picosla
from picosla.board.frames import Frame
from picosla.errors import InputError
from picosla.plots.report import draw_run
from picosla.runs.log import HEADER, read_frames
from picosla.runs.options import resolve, settings_to_repeat
from picosla.runs.timing import Board, top_rate
from picosla.targets.emulator import Emulator

FORMAT_1 = Path(__file__).with_name("format_1")  # as release 0.2.0 wrote them
USER = {"plant": FORMAT_1 / "plant.py", "grid": "64", "range": "0:10", "rate": 100, "seed": 1}


@pytest.fixture
def log_with(tmp_path):
    def make(**changes):
        path = tmp_path / "run.sla"
        picosla.run("neville", scheme="lrp", iterations=50, seed=1, port="emulator", output=path)
        frames = list(read_frames(path))
        header = json.loads(frames[0].payload)
        header["settings"] |= changes
        frames[:2] = [Frame(HEADER, json.dumps(header).encode())]
        path.write_bytes(b"".join(frame.encode() for frame in frames))
        assert len(picosla.load(path).actions) == 50
        assert (
            "estimated" in draw_run(picosla.load(path), panels="learning").axes[0].get_title("left")
            or "dither" in changes
        )
        assert resolve("neville", prior=path).hints
        return path

    return make


def test_a_log_of_another_revision_repeats_with_a_notice(log_with, caplog):
    assert settings_to_repeat(log_with(revision=7)).revision == 1
    assert "revision 7 of lrp" in caplog.text


@pytest.mark.parametrize(
    ("changes", "words"), [({"scheme": "retired"}, "no scheme 'retired'"), ({"dither": 3}, "newer")]
)
def test_an_unknown_scheme_or_setting_stops_only_a_repeat(log_with, changes, words):
    with pytest.raises(InputError, match=words):
        settings_to_repeat(log_with(**changes))


def test_a_users_plant_in_format_1_opens_whole_and_repeats(tmp_path):
    run = picosla.load(FORMAT_1 / "user.sla")
    assert picosla.export_run(run, tmp_path / "run.csv").read_text() == (FORMAT_1 / "user.csv").read_text()
    assert run.settings.source == USER["plant"].read_text()
    assert settings_to_repeat(FORMAT_1 / "user.sla", USER["plant"]) == dataclasses.replace(run.settings, revision=2)
    assert resolve(prior=FORMAT_1 / "user.sla", **USER).hints


@pytest.mark.parametrize("scheme", ["adaptive", "auto"])
def test_state_of_format_1_is_carried_into_either_scheme(emulator, scheme):
    shutil.copytree(FORMAT_1 / "board-user", emulator.files / "picosla")
    run = picosla.run(port=emulator, resume=True, iterations=30, scheme=scheme, **USER)
    assert (run.iterations[0], run.best_action, 45 in run.actions[:2]) == (60, 45, True)


@pytest.mark.parametrize("scheme", ["adaptive", "track"])
def test_state_of_another_revision_is_a_prior(emulator, scheme):
    picosla.run(port=emulator, save_every=60, iterations=100, scheme=scheme, **USER)
    (state,) = emulator.files.glob("picosla/state-*")
    line, _, memory = state.read_bytes().partition(b"\n")
    state.write_bytes(json.dumps(json.loads(line) | {"format": [2, 0]}).encode() + b"\n" + memory)
    run = picosla.run(port=emulator, resume=True, iterations=30, scheme=scheme, **USER)
    assert (45 in run.actions[:2], len(set(run.actions)) > 3) == (True, True)


def test_the_boards_own_memory_decides_what_fits():
    small = Emulator(heap_bytes=100_000)
    with pytest.raises(InputError, match="the board has 5"):
        picosla.run([0.5] * 32768, scheme="lrp", port=small)
    small.close()


def test_a_faster_clock_allows_a_faster_rate():
    settings = resolve("neville")
    assert top_rate(settings, Board(cpu_hz=150_000_000)) == pytest.approx(1.2 * top_rate(settings), rel=0.01)


def test_auto_starts_again_with_adaptive_if_a_users_code_answers_in_bits():
    chance = random.Random(1)

    def link(x, y):
        return chance.random() < min(0.9, ((x - 11) ** 2 + (y - 2) ** 2) / 8)

    run = picosla.run(plant=link, axes={"x": range(16), "y": range(8)}, iterations=1000, seed=1)
    assert (run.summary["scheme"], len(run.actions), run.best_setting) == ("adaptive", 1000, {"x": 11, "y": 2})
    graded = picosla.run(plant=lambda x: min(1, abs(x - 9) / 4), axes={"x": range(16)}, iterations=100, seed=1)
    assert (graded.summary["scheme"], graded.best_setting) == ("track", {"x": 9})


def test_auto_takes_track_only_for_graded_axes_at_a_rate_that_it_can_keep():
    plants = [{"grid": "16x8"}, {"grid": "16x8", "rate": 5000}, {"actions": 128}, {"grid": "16x8", "plant": "gpio"}]
    chosen = [resolve(**{"plant": "adc", "rate": 100} | plant).scheme for plant in plants]
    assert chosen == ["track", "adaptive", "adaptive", "adaptive"]
