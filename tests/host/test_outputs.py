"""Outputs are claimed exclusively, a failure leaves nothing behind, and any file name works."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from click.testing import CliRunner

import picosla
from picosla.claims import claiming
from picosla.cli import main
from picosla.errors import InputError
from picosla.files import check_output, free_name

PICOSLA = [sys.executable, "-m", "picosla"]
FORMAT_1 = Path(__file__).parent / "runs/format_1"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def obey(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def left():
    return sorted(str(path) for path in Path().rglob("*"))


def race(work, threads=8):
    start = Barrier(threads)

    def attempt(number):
        start.wait()
        try:
            return work(number)
        except InputError:
            return None

    with ThreadPoolExecutor(threads) as pool:
        return [result for result in pool.map(attempt, range(threads)) if result is not None]


def test_racing_writers_get_a_name_each():
    @claiming()
    def write(number):
        path = check_output(free_name("run", ".sla"), force=False)
        time.sleep(0.001)
        path.write_text(str(number))
        return path

    for turn in range(1, 11):
        assert len(race(write)) == 8
        assert len(left()) == 8 * turn


def test_of_racing_runs_with_one_output_one_succeeds():
    (run,) = race(lambda seed: picosla.run("neville", port="emulator", seed=seed, output="one.sla"), threads=3)
    assert picosla.load("one.sla").settings.seed == run.settings.seed
    assert left() == ["one.sla"]


def test_commands_started_together_keep_every_log():
    line = [*PICOSLA, "run", "neville", "--port", "emulator", "--json", "--seed"]
    runs = [subprocess.Popen([*line, str(seed)], stdout=subprocess.PIPE) for seed in range(3)]
    outputs = [json.loads(run.communicate()[0])["output"] for run in runs]
    assert [picosla.load(output).settings.seed for output in outputs] == [0, 1, 2]
    assert left() == sorted(outputs)


def test_force_does_not_take_a_running_commands_log_but_a_killed_ones_is_free():
    line = ["run", "neville", "--port", "emulator", "-o", "a.sla", "--force"]
    with subprocess.Popen([*PICOSLA, *line, "--iterations", "0"], stdin=subprocess.DEVNULL) as first:
        try:
            while first.poll() is None and not Path("a.sla").exists():
                time.sleep(0.01)
            assert "another picosla command is writing a.sla" in obey(" ".join(line)).stderr
        finally:
            first.kill()
    assert obey(" ".join(line)).exit_code == 0
    assert left() == ["a.sla"]


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("demo -o .", "run.png"),
        ("table neville -o a.csv --plot a.png", "a.png"),
        ("run neville --port emulator -o a.sla --live", "a.live.png"),
        ("attach --port absent -o a.sla", "a.sla"),
        (f"plot {FORMAT_1}/table.sla -o a.png", "a.png"),
        (f"export {FORMAT_1}/table.sla -o a.csv", "a.csv"),
        ("sweep neville -o a.csv", "a.png"),
        ("reproduce -o .", "report.md"),
        ("survey neville --port emulator --budget 50 -o a.csv", "a.probes.csv"),
        (f"select {FORMAT_1}/table.csv --target penalty --budget 5 -o a.csv", "a.csv"),
        (f"rules {FORMAT_1}/table.csv --predict penalty -o a.json", "a.json"),
        ("plan heater -o a.json", "a.png"),
        ("arbitrate bunny -o a.npz", "a.npz"),
    ],
)
def test_every_command_respects_a_claim(line, output):
    with claiming(), ThreadPoolExecutor(1) as other:
        check_output(output, force=False)
        result = other.submit(obey, f"{line} --force").result()
    assert (result.exit_code, f"another picosla command is writing {output}" in result.stderr) == (1, True)
    assert left() == []


@pytest.mark.parametrize("line", ["run neville --port absent -o new/er/a.sla", "table nonsense -o new/a.csv"])
def test_a_failed_command_leaves_nothing(line):
    assert obey(line).exit_code == 1
    assert left() == []


@pytest.mark.parametrize(
    "line", ["table neville -o a.csv", "table neville --plot a.svg", "run neville --port emulator -o a.sla"]
)
def test_a_full_disks_error_names_the_file(line):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([*PICOSLA, *line.split()], preexec_fn=fill, env=quiet, capture_output=True, text=True)
    assert (done.returncode, f" {line.split()[-1]}: File too large" in done.stderr) == (1, True), done.stderr
    assert left() == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf_8_work_in_every_command():
    name = os.fsdecode(b"caf\xe9")
    Path(name).mkdir()
    at = f"{name}/{name}"
    Path(f"{at}.py").write_text("import random\ndef apply(action): pass\ndef measure(): return random.random()\n")
    shutil.copy(Path(picosla.__file__).parent / "agents/arbiter/examples/bunny.toml", f"{at}.toml")
    for line in [
        f"table neville -o {at}.csv",
        f"table {at}.csv -o {at}.hex --plot {at}-table.svg",
        f"run {at}.csv --port emulator --iterations 300 -o {at}.sla --knowledge {name}",
        f"run --plant {at}.py --actions 4 --port emulator --settle 1ms --iterations 50 -o {at}-own.sla --json",
        f"plot {at}.sla -o {at}.pdf --panel map",
        f"plot {at}-own.sla -o {at}.png --panel map",
        f"export {at}-own.sla -o {at}.npz",
        f"export {at}.sla -o {at}-run.csv --json",
        f"sweep {at}.csv --runs 2 --iterations 50 -o {at}-sweep.csv --knowledge {name}",
        f"advise {at}.csv --knowledge {name}",
        f"survey {at}.csv --port emulator --budget 40 -o {at}-map.csv",
        f"select {at}-map.csv --target penalty --budget 5 -o {at}-few.csv",
        f"rules {at}.sla --predict penalty -o {at}.json",
        f"arbitrate {at}.toml --steps 200 -o {at}-agent.npz",
    ]:
        result = obey(line)
        assert result.exit_code == 0, ascii((line, result.output))
        assert "Warning" not in result.stderr
    assert "caf?" in Path(f"{at}-table.svg").read_text(encoding="utf-8")
