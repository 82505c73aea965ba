"""Follows each page of the manual from an empty folder: its commands and its Python, in order.

On every page the emulator takes the slow chip's place, and a command for a Pico must get as far as looking for one.
With the image, the tutorial is also followed on the chip, and the README with the chip as its Pico.
An endless or long run is given an early end. Blocks that start servers are left to those features' own tests.
"""

import gzip
import json
import random
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import matplotlib.image
import numpy as np
import pytest
from click.testing import CliRunner

import picosla
from bench import Analyser
from picosla.board import bootsel, ports
from picosla.cli import COMMANDS, main
from picosla.targets import serial_port
from picosla.toolchain.board_files import board_files

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<fenced>.*?)^```$|^\n(?P<indented>(?: {4}[^\n]*\n)+)", re.M | re.S)
SAVED = re.compile(r"Save this as `([\w.]+)`.*?```\w+\n(.*?)```", re.S)
INLINE_RUN = re.compile(r"and run `(picosla [^`]+)`")
NEEDS_A_BOARD = re.compile(r"no Pico|no serial port", re.I)


def give_users_files():
    trace = '{"channels": [11, 12]}\ndatetime,src,dst,channel,pdr\n2020-05-01T00:00,0,18,11,0.25\n'
    Path("trace.k7.gz").write_bytes(gzip.compress(f"{trace}2020-05-01T02:00,0,18,12,1\n".encode()))
    Path("antenna.s1p").write_text("# MHz S RI R 50\n7 0.6 0\n8 0.6 0\n")
    rows = (f"{x},{y},{x},{y},{200 - (x - 2) ** 2 - abs(y - 1)}\n" for x in range(16) for y in range(8))
    Path("scan.csv").write_text("bias,gain,L,C,power\n" + "".join(rows))
    shutil.copy(ROOT / "tests/cases/files/volts_amps.csv", "curve.csv")
    shutil.copy(ROOT / "tests/cases/files/matrix.csv", "eye.csv")
    shutil.copytree(ROOT / "docs/examples", "docs/examples")


def steps_of(text):
    for block in BLOCK.finditer(text):
        code = block["fenced"] or block["indented"]
        if block["language"] == "python":
            if not re.search(r"^from (machine|picosla_fw)", code, re.M):  # that is for the board
                yield code
        elif block["language"] in (None, "sh") and " &\n" not in code:
            for line in code.replace("\\\n", " ").splitlines():
                if line.strip().startswith("picosla "):
                    yield shlex.split(line, comments=True)[1:]
                elif line.strip().startswith("python -c "):
                    yield shlex.split(line)[2]
    yield from (shlex.split(line)[1:] for line in INLINE_RUN.findall(text))


def obey(arguments):
    """Returns what was printed, or nothing if there was no board."""
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0 or NEEDS_A_BOARD.search(result.output), f"picosla {arguments}: {result.output}"
    return result.stdout


def obey_without_a_chip(arguments):
    return obey(["emulator" if word == "chip" else word for word in arguments])


def follow(page, obey):
    """Returns the runs that its commands logged, by file name."""
    text, names, runs = page.read_text("utf-8").replace("/dev/ttyACM0", str(Path("absent").resolve())), {}, {}
    for name, content in SAVED.findall(text):
        Path(name).write_text(content)
    for step in steps_of(text):
        if isinstance(step, str):
            exec(step, names)
            continue
        if step[0] == "run" and "--iterations 0" in " ".join(step):
            step[step.index("--iterations") + 1] = "500"
        printed = obey(step + ["--runs", "10"] * (step[0] == "reproduce"))
        for path in map(Path, re.findall(r"^Wrote (.*)", printed, re.M)):
            check_written(path, printed, step)
            if path.suffix == ".sla":
                runs[path.name] = picosla.load(path)
    return runs


def check_written(path, printed, step):
    assert path.stat().st_size, path
    if path.suffix == ".png":
        assert matplotlib.image.imread(path).std() > 0.05, f"{path} is blank"
    elif path.suffix == ".json":
        assert json.loads(path.read_bytes())
    elif path.suffix == ".sla":
        run = picosla.load(path)
        assert len(run.actions) == run.summary["iterations"] > 0
        assert re.search(rf"^Iterations +{len(run.actions):,} ", printed, re.M)
    elif step[0] == "export":
        exported = np.load(path) if path.suffix == ".npz" else np.genfromtxt(path, delimiter=",", names=True)
        assert np.array_equal(exported["action"], picosla.load(step[1]).actions)


@pytest.fixture
def _at_a_users_desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ports.list_ports, "comports", list)  # whatever is plugged into this computer is left alone
    monkeypatch.setattr(bootsel, "_boot_drives", list)
    monkeypatch.setattr(bootsel, "_LINUX_LABELS", tmp_path / "absent")
    monkeypatch.delenv("DISPLAY", raising=False)
    give_users_files()


@pytest.mark.usefixtures("_at_a_users_desk")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(steps_of(page.read_text("utf-8")))], ids=lambda p: p.stem
)
def test_a_page_works_as_written(page):
    follow(page, obey_without_a_chip)


@pytest.fixture
def pico(_at_a_users_desk, image, monkeypatch):
    """Plugged in, on a port that keeps the chip's time: a host that kept its own would give up on so slow a board."""
    from picosla.targets.chip import Chip

    chip = Chip(image, board_files())  # flashing a blank one is slow, and has its own test
    port = SimpleNamespace(target="board", read=chip.read, write=chip.write, now=chip.now, close=lambda: None)
    monkeypatch.setattr(ports, "attached_picos", lambda: [ports.Pico("pico", "E661")])
    monkeypatch.setattr(serial_port, "SerialPort", lambda name: port)
    return chip


@pytest.mark.timeout(900)
def test_the_readme_finds_a_good_action_on_a_pico(pico):
    def obey_briefly(arguments):
        is_long = arguments[0] == "run" and "--plant" in arguments and "--iterations" not in arguments
        printed = obey([*arguments, "--iterations", "100"] if is_long else arguments)
        assert printed, f"picosla {arguments} found no board"
        return printed

    penalties, noise = picosla.load_table("neville").penalties[0], random.Random(1)
    with Analyser(pico, 7, lambda action: {26: noise.gauss(3.3 * penalties[action], 0.05)}):
        runs = follow(ROOT / "README.md", obey_briefly)
    on_the_pico = {name: run for name, run in runs.items() if run.summary["target"] == "board"}
    assert {run.settings.plant for run in on_the_pico.values()} == {"table", "adc"}
    for name, run in on_the_pico.items():
        assert penalties[run.best_action] <= np.quantile(penalties, 0.25), name  # these runs have no fixed seed
        export = ["export", name, "-o", "run.csv", "--force"]
        check_written(Path("run.csv"), obey(export), export)


@pytest.mark.usefixtures("_at_a_users_desk")
@pytest.mark.timeout(900)
def test_the_tutorial_finds_the_higher_hill_on_the_chip(image):
    runs = follow(ROOT / "docs/tutorial.md", lambda words: obey(words + ["--image", str(image)] * ("chip" in words)))
    assert (runs["first.sla"].summary["target"], runs["first.sla"].best_reading > 1.7) == ("chip", True)
    assert runs["run.sla"].best_setting == {"bias": pytest.approx(1.1, abs=0.11), "gain": pytest.approx(10, abs=2)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


def test_every_command_is_shown():
    shown = {step[0] for page in PAGES for step in steps_of(page.read_text("utf-8")) if isinstance(step, list)}
    assert set(COMMANDS) <= shown
