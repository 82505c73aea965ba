"""Times each command and its Python call, on a usual input and on one at least ten times as large.

A command is timed as a whole process. A call is made twice in a new process, and the second is timed.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Job(NamedTuple):
    """`{0}` and `{1}` stand for a case's values. Later jobs read what earlier ones wrote."""

    command: str
    call: str
    cases: tuple[tuple[object, ...], ...]
    imports: str = ""


_SIZES = (("16x8", "small"), ("256x128", "large"))
_LENGTHS = ((1_000_000, "million"), (10_000_000, "long"))
_ON = "port='emulator', seed=0"
_BUNNY = """
from picosla.agents.arbiter.description import open_agent
def train(steps):
    with open_agent("bunny") as described:
        described.agent.learn(described.env, steps)
"""
JOBS = (
    Job("--help", "", ((),)),
    Job("demo -o demo", "", ((),)),
    Job("doctor --port emulator", "picosla.doctor('emulator')", ((),)),
    Job(
        "table neville --grid {0} -o {1}.csv",
        "save_table(neville('{0}').table, 'made.csv', force=True)",
        _SIZES,
        "from picosla.tables import save_table; from picosla.tables.generate import neville",
    ),
    Job("run {1}.csv -o {1}.sla", f"picosla.run('{{1}}.csv', {_ON})", _SIZES),
    Job(
        "run neville --scheme lrp --iterations {0} -o {1}.sla",
        f"picosla.run('neville', scheme='lrp', iterations={{0}}, {_ON})",
        _LENGTHS,
    ),
    Job(
        "run --plant adc --simulate neville --rate 1kHz --iterations {0} -o {1}.sla",
        f"picosla.run(plant='adc', simulate='neville', rate=1000, iterations={{0}}, {_ON})",
        ((10_000, "brief"), (100_000, "adc")),
    ),
    Job("plot {1}.sla -o {1}.png", "picosla.plot_run('{1}.sla', 'made.png', force=True)", _LENGTHS),
    Job("export {1}.sla -o {1}.csv", "picosla.export_run('{1}.sla', 'made.csv', force=True)", _LENGTHS),
    Job(
        "sweep neville --runs 1000 --iterations {0}",
        "picosla.sweep('neville', runs=1000, iterations={0})",
        ((2000,), (20_000,)),
    ),
    Job("reproduce --runs {0} -o {0}", "picosla.reproduce('made', runs={0}, force=True)", ((1000,), (10_000,))),
    Job(
        "survey {1}.csv --budget {0} -o {1}-map.csv",
        f"survey('{{1}}.csv', budget={{0}}, {_ON})",
        ((400, "small"), (4000, "large")),
        "from picosla.agents.surveyor import survey",
    ),
    Job(
        "select {1}-map.csv --target penalty --budget {0} -o {1}-few.csv",
        "rows = np.genfromtxt('{1}-map.csv', delimiter=',', names=True); "
        "select_patterns(np.c_[rows['x'], rows['y']], rows['penalty'], budget={0}, seed=0)",
        ((20, "small"), (200, "large")),
        "import numpy as np; from picosla.agents.surveyor import select_patterns",
    ),
    Job("advise {1}.csv", "advise('{1}.csv')", _SIZES, "from picosla.agents.advisor import advise"),
    Job(
        "rules {0}.sla --predict penalty",
        "find_rules('{0}.sla', 'penalty')",
        (("adc",), ("million",)),
        "from picosla.agents.planner.logs import find_rules",
    ),
    Job(
        "plan heater --steps {0}",
        "with open_environment('heater') as env: Planner(env, seed=0).learn({0})",
        ((2000,), (20_000,)),
        "from picosla.agents.environments import open_environment; from picosla.agents.planner import Planner",
    ),
    Job("arbitrate bunny --steps {0}", "train({0})", ((100_000,), (1_000_000,)), _BUNNY),
    Job(
        "",
        "with picosla.BoardEnv(simulate='neville') as env:\n env.reset()\n for _ in range({0}): env.step(5)",
        ((10_000,), (100_000,)),
    ),
)


def measure(arguments: list[str], folder: str) -> tuple[float, float, str]:
    """Seconds, peak megabytes, and what it printed."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - began, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10), printed


def time_command(line: str, folder: str) -> str:
    emulated = " --port emulator --seed 0" * line.startswith(("run", "survey"))
    seconds, megabytes, _ = measure(["-m", "picosla", *shlex.split(line + emulated)], folder)
    return f"{seconds:.2f} | {megabytes:.0f}"


def time_call(imports: str, call: str, folder: str) -> str:
    timed = f"began = time.perf_counter()\n{call}\nprint(time.perf_counter() - began)"
    _, megabytes, printed = measure(["-c", f"import time, picosla\n{imports}\n{call}\n{timed}"], folder)
    return f"{float(printed):.2f} | {megabytes:.0f}"


def main() -> None:
    print("| `picosla …` | Seconds | Peak MB | Python: seconds | Peak MB |\n|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PICOSLA_KNOWLEDGE"] = folder  # so that the user's advisor does not learn from this
        for job, case in [(each, case) for each in JOBS for case in each.cases]:
            line, call = job.command.format(*case), job.call.format(*case)
            by_command = time_command(line, folder) if line else " | "
            by_call = time_call(job.imports, call, folder) if call else " | "
            name = f"`{line}`" if line else f"`BoardEnv`, {case[0]:,} steps"
            print(f"| {name} | {by_command} | {by_call} |", flush=True)


if __name__ == "__main__":
    main()
