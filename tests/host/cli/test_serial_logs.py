"""Every command that writes or reads a log, on logs that came through a serial device."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from bench import Analyser, Cable
from picosla.cli import main
from picosla.runs.options import resolve
from picosla.runs.standalone import autostart_files

PHRASE = "Pico on a serial port"


def obey(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, f"{line}: {result.output}"
    return result.stdout


def check_target(printed, as_json):
    assert json.loads(printed)["target"] == "board" if as_json else PHRASE in printed


@pytest.mark.parametrize("as_json", ["", "--json"])
def test_a_boards_logs_serve_every_command(emulator, tmp_path, monkeypatch, as_json):
    monkeypatch.chdir(tmp_path)
    adc = "--plant adc --grid 4x4 --rate 2kHz --settle 10 --seed 1"
    with Analyser(emulator, 4, lambda action: {26: 0.3 + 0.2 * abs(action - 11)}), Cable(emulator) as cable:

        def on_the_board(line):
            done = cable.picosla(*line.split(), *as_json.split())
            assert done.returncode == 0, f"{line}: {done.stderr}"
            check_target(done.stdout, as_json)

        on_the_board("demo -o demo")
        on_the_board(f"run {adc} --iterations 600 -o adc.sla")
        on_the_board("run --repeat adc.sla -o again.sla")
        for path, content in autostart_files(resolve(plant="adc", grid="4x4", rate=1000, iterations=0)).items():
            (emulator.files / path).write_bytes(content)
        emulator.power_cycle()
        on_the_board("attach --iterations 400 -o attached.sla")

    assert picosla.load("adc.sla").best_action == 11
    assert np.array_equal(picosla.load("again.sla").actions, picosla.load("adc.sla").actions)
    for log, records in {"demo/run": 5000, "adc": 600, "attached": 400}.items():
        check_target(obey(f"plot {log}.sla -o {log}.svg {as_json}"), as_json)
        assert f"Target: {PHRASE}" in (tmp_path / f"{log}.svg").read_text(encoding="utf-8")
        check_target(obey(f"export {log}.sla -o {log}.csv {as_json}"), as_json)
        assert len(np.genfromtxt(f"{log}.csv", delimiter=",", names=True)) == records
    check_target(obey(f"export adc.sla -o adc.npz {as_json}"), as_json)
    assert np.load("adc.npz")["target"] == PHRASE
    check_target(obey(f"rules adc.sla --predict penalty {as_json}"), as_json)
    for line in ("advise adc.sla", "advise demo/run.sla", "sweep demo/run.sla --runs 2 --iterations 100"):
        assert "adaptive" in obey(f"{line} {as_json}")
    primed = json.loads(obey("run --plant adc --simulate demo/run.sla --prior demo/run.sla --rate 1kHz --json"))
    assert primed["ending"] == "finished"
