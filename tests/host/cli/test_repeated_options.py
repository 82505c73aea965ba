import json

import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from picosla.cli import main


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def obey(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_exclusions_and_switches_add_up():
    obey("run neville --port emulator --seed 1 --exclude 99 --exclude 5,7-8 --switch-at 100 --switch-at 300 -o a.sla")
    run = picosla.load("a.sla")
    assert np.flatnonzero(~run.settings.allowed).tolist() == [5, 7, 8, 99]
    assert not np.isin(run.actions, [5, 7, 8, 99]).any()
    assert run.switches.tolist() == [100, 300]


def test_a_plots_panels_and_stages_add_up(tmp_path):
    obey("run neville --port emulator -o a.sla")
    obey("plot a.sla -o a.svg --panel map --panel distribution --stages 77 --stages 1234")
    drawing = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert all(words in drawing for words in ("first 77", "first 1,234", "Output map"))


def test_a_sweeps_values_add_up():
    result = obey("sweep neville --scheme lrp --alpha 0.2 --alpha 0.4:0.6:2 --runs 2 --iterations 50 --json")
    assert len(json.loads(result.stdout)["results"]) == 3


def test_a_scans_axes_add_up(tmp_path):
    (tmp_path / "scan.csv").write_text("L,C,w\n" + "".join(f"{x},{y},{x + y}\n" for x in range(4) for y in range(2)))
    assert json.loads(obey("table scan.csv --value w --axes L --axes C --json").stdout)["grid"] == [4, 2]


def test_an_option_of_one_value_keeps_the_last_and_says_so():
    result = obey("run neville --port emulator --iterations 10 --iterations=20 --json")
    assert json.loads(result.stdout)["iterations"] == 20
    assert "--iterations takes one value, and was given 2. The last, 20, is used." in result.stderr
    assert "--port" not in result.stderr


def test_an_environments_option_is_not_dropped():
    result = CliRunner().invoke(main, ["plan", "FrozenLake-v1", "--option", "exclude=1", "--option", "exclude=2"])
    assert (result.exit_code, "gives exclude twice" in result.stderr) == (1, True)
