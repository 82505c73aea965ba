"""Follows each page of the manual from an empty folder: its commands and its Python, in order.

With no Pico attached, a command for one must get as far as looking for it. The emulator stands in for the slow
emulated chip, and an endless run is given an end. Blocks that start servers are left to those features' own tests.
"""

import gzip
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from picosla.board import bootsel, ports
from picosla.cli import COMMANDS, main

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
    arguments = ["emulator" if word == "chip" else word for word in arguments]
    if arguments[0] == "run" and "--iterations 0" in " ".join(arguments):
        arguments += ["--iterations", "500"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0 or NEEDS_A_BOARD.search(result.output), f"picosla {arguments}: {result.output}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(steps_of(page.read_text("utf-8")))], ids=lambda p: p.stem
)
def test_a_page_works_as_written(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ports.list_ports, "comports", list)  # whatever is plugged into this computer is left alone
    monkeypatch.setattr(bootsel, "_boot_drives", list)
    monkeypatch.setattr(bootsel, "_LINUX_BOOT_DEVICE", tmp_path / "absent")
    monkeypatch.delenv("DISPLAY", raising=False)
    give_users_files()
    text, names = page.read_text("utf-8").replace("/dev/ttyACM0", str(tmp_path / "absent")), {}
    for name, content in SAVED.findall(text):
        Path(name).write_text(content)
    for step in steps_of(text):
        if isinstance(step, str):
            exec(step, names)
        else:
            obey(step)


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
