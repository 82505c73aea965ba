"""A plain install has none of the extras' libraries. Here they are installed, so they are hidden from a new process."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

from picosla.extras import MODULES

HIDDEN = [
    *MODULES["agents"],
    "llvmlite",
    "joblib",
    "pandas",
    "distributed",
    "rp2040py",
    "pvlib",
    "skrf",
    "mo_gymnasium",
]
PRELUDE = f"""
import sys
sys.modules.update(dict.fromkeys({HIDDEN}))
from pathlib import Path
import pytest
from click.testing import CliRunner
import picosla
from picosla.cli import COMMANDS, main

def obey(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, (line, result.output)
    return result
"""


def without_extras(code, folder):
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_main_commands_need_no_extra(tmp_path):
    without_extras(
        """
for line in [
    "demo",
    "table x*y --grid 4x4 -o t.csv",
    "doctor --port emulator",
    "run --plant adc --simulate t.csv --rate 1kHz --prior t.csv --iterations 300 -o adc.sla",
    "run neville --scheme lrp --port emulator -o lrp.sla --knowledge kept",
    "export adc.sla -o adc.csv",
]:
    assert obey(line).stderr == "", line
assert any(Path("kept").iterdir())
for command in ("flash --autostart --plant gpio --actions 4 --rate 100", "attach"):
    assert "no serial port" in obey(f"{command} --port absent", 1).stderr

from picosla.runs import replay
replay._WORTH_COMPILING = 100  # so that this log counts as long, and then as very long
for replay._MOST_UNCOMPILED, method in [(5000, "replayed from the log"), (1000, "estimated from the visits")]:
    obey("plot lrp.sla -o lrp.svg --panel learning --force")
    assert method in Path("lrp.svg").read_text(encoding="utf-8")
""",
        tmp_path,
    )


def test_the_rest_names_its_extra(tmp_path):
    without_extras(
        """
assert "arbitrate" in obey("--help").stdout
needs = dict.fromkeys(["sweep", "reproduce"], "sweep")
for command in [name for name, extra in COMMANDS.items() if extra]:
    assert f'pip install ".[{needs.get(command, "agents")}]"' in obey(command, 1).stderr
    obey(f"{command} --help")
for module, name in [
    ("picosla", "sweep"),
    ("picosla", "reproduce"),
    ("picosla", "BoardEnv"),
    ("picosla.agents.advisor", "advise"),
    ("picosla.agents.arbiter", "Agent"),
    ("picosla.agents.environments", "open_environment"),
    ("picosla.agents.planner", "Planner"),
    ("picosla.agents.surveyor", "survey"),
]:
    with pytest.raises(ImportError, match=f'needs the "{needs.get(name, "agents")}" extra'):
        exec(f"from {module} import {name}")
from picosla import *
from picosla.agents.kqml import Broker
from picosla.probing import probing
assert run and not list(Path().iterdir())
""",
        tmp_path,
    )


def test_the_extras_hold_what_is_looked_for():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]

    def modules(requirements):
        return {re.match(r"[\w-]+", each)[0].replace("scikit-learn", "sklearn") for each in requirements} - {"picosla"}

    extras = project["optional-dependencies"]
    assert modules(extras["sweep"]) == set(MODULES["sweep"])
    assert modules(extras["sweep"] + extras["agents"]) == set(MODULES["agents"])
    assert not modules(project["dependencies"]) & set(HIDDEN)
