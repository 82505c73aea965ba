"""Times each command and its Python call, on a usual input and on one at least ten times as large.

Usage: python scripts/benchmarks/host.py [WORD ...], where a word picks the jobs whose names hold it.
A command is timed as a whole process. A call is timed in a new process, after a first call has made the imports.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    """`{0}` stands for a size. `needs` is Python that writes the inputs, for each size, and is not timed."""

    command: str
    call: str
    sizes: tuple[object, ...] = ("",)
    needs: str = ""
    name: str = ""


IMPORTS = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); from host_jobs import *"
ON = "port='emulator', seed=0, force=True"
GRIDS, LENGTHS, PROBES, ROWS = ("16x8", "256x128"), (100_000, 1_000_000), (2000, 20_000), (10_000, 100_000)
TABLE = "save_table(neville('{0}').table, '{0}.csv', force=True)"
LOG = f"picosla.run('neville', scheme='lrp', iterations={{0}}, output='{{0}}.sla', {ON})"
KIND = "write_kind('antenna', None, force=True); "
TUNED = f"picosla.run(plant='antenna.toml', simulate=True, iterations={{0}}, output='tuner-{{0}}.sla', {ON})"
SCAN = "picosla.tables.generate.from_measurements"
JOBS = (
    Job("--help", ""),
    Job("demo -o demo", ""),
    Job("doctor --port emulator", "picosla.doctor('emulator')"),
    Job("table neville --grid {0} -o t.csv", TABLE, GRIDS),
    Job("table banks-{0}.csv", "picosla.load_table('banks-{0}.csv')", (25, 256), "write_banks({0})"),
    Job(
        "table scan-{0}.csv --value V*I --axes x,y",
        f"{SCAN}('scan-{{0}}.csv', value='V*I', axes=['x', 'y'])",
        ROWS,
        "write_scan({0}, '.csv')",
    ),
    Job(
        "table scan-{0}.xlsx --value V --axes x,y",
        f"{SCAN}('scan-{{0}}.xlsx', value='V', axes=['x', 'y'])",
        ROWS,
        "write_scan({0}, '.xlsx')",
    ),
    Job("table eye-{0}.csv --matrix", f"{SCAN}('eye-{{0}}.csv', matrix=True)", (3000, 30_000), "write_eye({0})"),
    Job("plant antenna.toml", "", needs=KIND),
    Job("run {0}.csv", f"picosla.run('{{0}}.csv', {ON})", GRIDS, TABLE),
    Job("run neville --scheme lrp --iterations {0}", LOG, LENGTHS),
    Job(
        "run --plant adc --simulate neville --rate 200 --iterations {0}",
        f"picosla.run(plant='adc', simulate='neville', rate=200, iterations={{0}}, {ON})",
        PROBES,
    ),
    Job("run --plant antenna.toml --simulate --iterations {0}", TUNED, PROBES, KIND),
    Job("run --plant heater.toml --policy policy.json --iterations {0}", "", PROBES, "write_policy()"),
    Job("", "picosla.run(plant=bowl, axes=AXES, iterations={0}, seed=0)", PROBES, name="`run(function)`, N probes"),
    Job("", "tune({0})", PROBES, name="`Tuner`, N probes"),
    Job("", "generate_points({0})", PROBES, name="`TrackGenerator`, N probes"),
    Job("", "step_a_board({0})", ROWS, name="`BoardEnv`, N steps"),
    Job("plot {0}.sla -o run.png", "picosla.plot_run('{0}.sla', 'run.png', force=True)", LENGTHS, LOG),
    Job(
        "plot tuner-{0}.sla -o run.png",
        "picosla.plot_run('tuner-{0}.sla', 'run.png', force=True)",
        PROBES,
        KIND + TUNED,
    ),
    Job("export {0}.sla -o run.csv", "picosla.export_run('{0}.sla', 'run.csv', force=True)", LENGTHS, LOG),
    Job(
        "export tuner-{0}.sla -o run.csv",
        "picosla.export_run('tuner-{0}.sla', 'run.csv', force=True)",
        PROBES,
        KIND + TUNED,
    ),
    Job("sweep neville --runs {0}", "picosla.sweep('neville', runs={0})", (1000, 10_000)),
    Job("sweep neville --scheme track --runs {0}", "picosla.sweep('neville', scheme='track', runs={0})", (100, 1000)),
    Job("reproduce --runs {0} -o 1979", "picosla.reproduce('1979', runs={0}, force=True)", (100, 1000)),
    Job(
        "survey 256x128.csv --budget {0} -o map.csv",
        f"surveyor.survey('256x128.csv', budget={{0}}, {ON})",
        (400, 4000),
        TABLE.format("256x128"),
    ),
    Job(
        "select rows-{0}.csv --target y --budget 100 -o few.csv",
        "surveyor.select_patterns(*labelled_rows({0}), budget=100, seed=0)",
        ROWS,
        "write_rows({0})",
    ),
    Job(
        "select rows-{0}.csv --target y --budget 100 --aim balanced -o few.csv",
        "surveyor.select_patterns(*labelled_rows({0}), budget=100, aim='balanced', seed=0)",
        ROWS,
        "write_rows({0})",
    ),
    Job(
        "select unlabelled-{0}.csv --target y --budget 20 -o few.csv",
        "surveyor.rows_to_label(*labelled_rows({0}, known=50), budget=20, seed=0)",
        ROWS,
        "write_rows({0}, known=50)",
    ),
    Job("advise {0}.csv", "advisor.advise('{0}.csv')", GRIDS, TABLE),
    Job(
        "advise neville --graded --iterations {0}",
        "advisor.advise('neville', graded=True, iterations={0})",
        (200, 2000),
    ),
    Job(
        "advise new-{0}.csv --cases runs-{0}.csv",
        "advisor.Advisor().fit(*timed_methods({0})).choose(timed_methods({0} // 10)[0])",
        (1000, 10_000),
        "write_cases({0})",
    ),
    Job("rules rows-{0}.csv --predict y", "planner.find_rules('rows-{0}.csv', 'y')", ROWS, "write_rows({0})"),
    Job("plan heater --steps {0}", "plan('heater', {0})", PROBES),
    Job("plan CartPole-v1 --steps {0}", "plan('CartPole-v1', {0})", PROBES),
    Job("arbitrate bunny --steps {0}", "arbitrate('bunny', {0})", LENGTHS),
)


def measure(arguments: list[str]) -> tuple[float, float, str]:
    """CPU seconds, peak megabytes, and what it printed."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return (
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10),
        printed,
    )


def time_command(line: str) -> tuple[float, float]:
    line += " --port emulator --seed 0" * line.startswith(("run", "survey")) + " --force" * (" -o " in line)
    return measure(["-m", "picosla", *shlex.split(line)])[:2]


def time_call(first: str, call: str) -> tuple[float, float]:
    timed = f"began = time.process_time()\n{call}\nprint(time.process_time() - began)"
    _, megabytes, printed = measure(["-c", f"import time\n{IMPORTS}\n{first}\n{timed}"])
    return float(printed), megabytes


def cells(results: list[tuple[float, float]]) -> str:
    return f"{', '.join(f'{s:.2f}' for s, _ in results)} | {', '.join(f'{mb:.0f}' for _, mb in results)}"


def main(words: list[str]) -> None:
    print("| `picosla …` | N | Seconds | MB | Python: seconds | MB |\n|---|---|---:|---:|---:|---:|")
    prepared: set[str] = set()
    for job in JOBS:
        name = job.name or f"`{job.command.format('N').partition(' -o ')[0]}`"
        if words and not any(word in name for word in words):
            continue
        for code in {job.needs.format(size) for size in job.sizes if job.needs} - prepared:
            prepared.add(code)
            measure(["-c", f"{IMPORTS}\n{code}"])
        calls = [time_call(job.call.format(job.sizes[0]), job.call.format(size)) for size in job.sizes if job.call]
        commands = [time_command(job.command.format(size)) for size in job.sizes if job.command]
        sizes = "; ".join(f"{size:,}" if isinstance(size, int) else str(size) for size in job.sizes)
        print(f"| {name} | {sizes} | {cells(commands)} | {cells(calls)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PICOSLA_KNOWLEDGE"] = folder  # so that the user's advisor does not learn from this
        main(sys.argv[1:])
