"""Times each command as a whole process, on a usual input and on one at least ten times as large.

Usage: python scripts/bench_host.py [WORD ...]   to run only the lines that contain one of the words.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time

# Later lines read what earlier ones wrote.
COMMANDS = """
--help
demo -o demo
table neville -o small.csv
table neville --grid 256x128 -o large.csv
run neville --scheme lrp --iterations 1000000 -o million.sla
run neville --scheme lrp --iterations 10000000 -o long.sla
run neville --iterations 1000000 -o adaptive.sla
run large.csv --iterations 1000000 -o large.sla
run --plant adc --simulate neville --rate 1kHz --iterations 100000 -o adc.sla
plot million.sla -o million.png
plot long.sla -o long.png
export million.sla -o million.csv
export long.sla -o long.csv
sweep neville --runs 1000 --iterations 2000
sweep neville --runs 1000 --iterations 20000
reproduce -o 1979
survey small.csv --budget 400 -o small-map.csv
survey large.csv --budget 4000 -o large-map.csv
advise small.csv
advise large.csv
select small-map.csv --target penalty --budget 20 -o few.csv
select large-map.csv --target penalty --budget 200 -o more.csv
rules adc.sla --predict penalty
rules million.sla --predict penalty
plan heater --steps 1000
plan heater --steps 10000
arbitrate bunny --steps 100000
arbitrate bunny --steps 1000000
"""


def measure(line: str, folder: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    arguments = shlex.split(line)
    if arguments[0] in ("run", "survey"):
        arguments += ["--port", "emulator", "--seed", "0"]
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "picosla", *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"picosla {line} failed")
    return time.perf_counter() - began, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def main(words: list[str]) -> None:
    print("| `picosla …` | Seconds | Peak MB |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PICOSLA_KNOWLEDGE"] = folder  # so that the user's advisor does not learn from this
        for line in COMMANDS.strip().splitlines():
            if not words or any(word in line for word in words):
                seconds, megabytes = measure(line, folder)
                print(f"| `{line}` | {seconds:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
