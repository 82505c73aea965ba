import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from picosla.cli import main
from picosla.tables import BUILT_INS, load_table

ROOT = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scan.csv").write_text("L;C;Power (W)\n2;10;8\n1;10;1\n1;20;4\n2;20;0\n1;10;3\n")


def table(arguments, exit_codes=(0,)):
    result = CliRunner().invoke(main, ["table", *shlex.split(arguments)], catch_exceptions=False)
    assert result.exit_code in exit_codes, result.output
    return result


def run_commands_in(page):
    for line in (ROOT / page).read_text(encoding="utf-8").splitlines():
        if line.startswith("    picosla table "):
            table(line.removeprefix("    picosla table ").partition(" --plot")[0])


def test_the_built_in_files_are_current():
    run_commands_in("plant_tables/README.md")
    for name in BUILT_INS:
        path = f"plant_tables/{name}.csv"
        assert Path(path).read_text() == (ROOT / path).read_text()
        assert load_table(name) == load_table(path)


def test_the_manuals_formula_and_image_give_the_built_in_table():
    run_commands_in("docs/tables.md")
    assert load_table("same.csv") == load_table("neville")
    np.testing.assert_array_equal(load_table("from-prom.csv").prom, load_table("neville").prom)


@pytest.mark.parametrize(
    ("arguments", "penalties"),
    [
        ("x --grid 3", [[0.025, 0.5, 0.975]]),
        ("x --actions 3 --x-range -1:1 --maximise --compression 0.5", [[0.75, 0.5, 0.25]]),
        ("x --grid 3 --x-range 2:4 --maximise --compression 1", [[0.5, 0.25, 0]]),
        ("x --grid 3 --x-range 2:4 --maximise --compression 1 --scale range", [[1, 0.5, 0]]),
        ("x --grid 4 --x-range 0.1:0.4 --scale none --reflect --stride 2", [[0.1, 0.3], [0.4, 0.2]]),
        ("needle --stride 40 --compression 0.8", [[0.8, 0.3, 0.8, 0.8]]),
        ("scan.csv --value power --axes l,c --maximise --compression 1", [[0.75, 0.5, 0, 1]]),
    ],
)
def test_penalties(arguments, penalties):
    table(f"{arguments} -o t.csv")
    assert load_table("t.csv").penalties.tolist() == penalties


def test_json_is_alone_on_stdout_and_averaging_is_said():
    result = table("scan.csv --value power --axes L,C --maximise --json")
    assert json.loads(result.stdout).items() >= {"grid": [2, 2], "best_action": 2}.items()
    assert "1 of 4 settings" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nevile", "built-in"),
        ("absent.csv", "neither a file"),
        ("1/x --grid 4", "inf at x = 0"),
        ("1 --grid 4", "cannot be scaled"),
        ("x --grid 4 --y-range 0:1", "no such axis"),
        ("x --grid 4 --x-range 1", "FIRST:LAST"),
        ("x --grid 4 --compression 2", "compression"),
        ("x --grid 4 --actions 5", "4 actions, not 5"),
        ("needle --maximise", "penalties already"),
        ("needle -o t.xls", ".csv"),
        ("needle -o scan.csv", "--force"),
        ("scan.csv --value power", "--axes"),
        ("scan.csv --value c --axes l,power", "5 of 10 grid points"),
        ("scan.csv --value power --axes l,c -o scan.csv --force", "the input itself"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(arguments, cause):
    before = Path("scan.csv").read_text()
    assert cause in table(arguments, exit_codes=(1, 2)).stderr
    assert [path.read_text() for path in Path().iterdir()] == [before]
