import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from picosla import load, load_table
from picosla.cli import main
from picosla.reproduction import verdicts
from picosla.reproduction.evidence import learning_times, steps_from


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("1979")
    done = CliRunner().invoke(main, ["reproduce", "-o", str(folder), "--runs", "100", "--format", "svg", "--json"])
    assert done.exit_code == 0, done.output
    return folder, json.loads(done.stdout)


def test_a_reproduction_has_the_reports_numbers_and_its_disagreements(reproduced):
    folder, summary = reproduced
    assert [trial["optimum"] for trial in summary["trials"]] == [4, 41, 100, 100, 100, 100, 51, 26, 13]
    for trial in summary["trials"]:
        assert trial["matches_sweep"]
        assert trial["best_action"] == load(trial["log"]).best_action + 1
        assert "Target: emulator" in (folder / f"{trial['name']}.svg").read_text(encoding="utf-8")

    def statement(words):
        return next(each for each in summary["statements"] if words in each["reported"])

    assert statement("three times")["value"] == pytest.approx(3, abs=0.5)
    assert statement("every 8")["value"] == 8
    assert (statement("action 28")["value"], statement("action 28")["verdict"]) == (29, "disagrees")
    assert statement("ADDIE")["verdict"] == "disagrees"

    text = (folder / "report.md").read_text(encoding="utf-8")
    assert all(each["measured"] in text for each in summary["statements"])
    figures = re.findall(r"!\[.*\]\((.*)\)", text)
    assert sorted(figures) == sorted(path.name for path in folder.glob("*.svg"))
    assert "--force" in CliRunner().invoke(main, ["reproduce", "-o", str(folder)]).stderr


def test_learning_time_is_the_middle_of_the_first_settled_window():
    held = np.array([np.arange(400) >= 100, np.arange(400) % 5 > 0])
    assert learning_times(held).tolist() == [95 + 25, np.inf]


def test_neighbours_lie_on_the_grid():
    beside = np.flatnonzero(steps_from(load_table("neville"), 96) == 1)
    assert beside.tolist() == [88, 89, 97, 104, 105]  # and not 95, at the far edge


def test_verdicts_follow_the_numbers():
    assert [verdicts.usually(share).verdict for share in (0.95, 0.6, 0.2)] == ["agrees", "partly", "disagrees"]
    assert [verdicts.could_happen(share).verdict for share in (0.6, 0.05, 0)] == ["agrees", "plausible", "disagrees"]
    assert [verdicts.never(share).verdict for share in (0, 0.001, 0.1)] == ["agrees", "partly", "disagrees"]
    assert [verdicts.about(time, 1000).verdict for time in (700, 600, np.inf)] == ["agrees", "disagrees", "disagrees"]
