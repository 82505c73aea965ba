import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import picosla
from picosla.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_run_prints_one_object_and_the_log_repeats_it(cli):
    summary = json.loads(cli("run neville --port emulator --switch-every 700 --rate 3kHz -o a.sla --json").stdout)
    run = picosla.load("a.sla")
    assert summary == run.summary | {"output": "a.sla"}
    assert (summary["target"], summary["iterations"], summary["lost_records"]) == ("emulator", 2000, 0)
    assert summary["mean_penalty"] == run.penalties.mean()
    assert summary["latch_changes"] == (run.actions[1:] != run.actions[:-1]).sum()
    assert summary["rate_hz"] == pytest.approx(1e7 / 3333)
    assert "Best action" in cli("run --repeat a.sla --port emulator -o b.sla").stdout
    assert picosla.load("b.sla").actions.tolist() == run.actions.tolist()


def test_a_log_holds_no_code_and_repeats_only_with_the_same(cli, tmp_path):
    (tmp_path / "p.py").write_text("at = ['hunter2']\napply = at.append\ndef measure(): return at[-1]\n")
    cli("run --plant p.py --actions 4 --rate 100 --iterations 30 --port emulator -o a.sla")
    assert b"hunter2" not in (tmp_path / "a.sla").read_bytes()
    assert "--plant must name" in cli("run --repeat a.sla --port emulator -o b.sla").stderr
    assert cli("run --repeat a.sla --plant p.py --port emulator -o b.sla").exit_code == 0


def test_a_prom_image_runs_as_its_table_does(cli):
    cli("table neville -o t.hex")
    cli("run t.hex --actions 128 --banks 2 --bank 1 --scheme lri --seed 3 --port emulator -o a.sla")
    expected = picosla.run("neville", bank=1, scheme="lri", seed=3, port="emulator")
    assert picosla.load("a.sla").actions.tolist() == expected.actions.tolist()


def test_an_old_log_is_kept_until_a_new_run_starts(cli, tmp_path):
    (tmp_path / "a.sla").write_text("precious")
    assert "--force" in cli("run needle --port emulator -o a.sla").stderr
    result = cli(f"run needle --port {tmp_path}/absent -o a.sla --force")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "no serial port" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_demo(cli, tmp_path):
    result = json.loads(cli("demo -o out --json").stdout)
    assert result["target"] == "emulator"
    assert picosla.load(result["log"]).table == picosla.load_table(result["table"])
    assert all((tmp_path / result[name]).read_bytes().startswith(b"\x89PNG") for name in ("figure", "surface"))
    assert cli("demo -o out").exit_code == 1


def test_help_loads_no_heavy_library():
    code = "import sys\nfrom picosla.cli import main\nmain(['--help'], standalone_mode=False)\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "picosla.cli.run" in loaded
    assert not {"numpy", "matplotlib", "numba", "serial", "tqdm"}.intersection(loaded)


@pytest.mark.parametrize("command", [["run", "--port", "emulator"], ["sweep"]])
def test_not_even_force_replaces_the_table(command, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("penalty\n0.1\n0.9\n")
    result = CliRunner().invoke(main, [*command, str(table), "-o", str(table), "--force"])
    assert (result.exit_code, table.read_text()) == (1, "penalty\n0.1\n0.9\n")
    assert "the input itself" in result.output
