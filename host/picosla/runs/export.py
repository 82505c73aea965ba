"""A run's records as CSV or NPZ, for other programs."""

import csv
import io
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from picosla.claims import claiming
from picosla.files import PathLike, check_output, replacing
from picosla.readers.sheets import as_text
from picosla.runs.recorded import Run, load
from picosla_fw.protocol import STATE_NAMES

EXPORT_SUFFIXES = (".csv", ".npz")

_NPZ_VERSION = 1
_CSV_ROWS_AT_ONCE = 1 << 18

Columns = dict[str, NDArray[Any]]


@claiming()
def export_run(run_or_path: Run | PathLike, output: PathLike, *, force: bool = False) -> Path:
    """Write one row for each record, in the format of the output's suffix, and return its path."""
    path = check_output(output, force=force, suffixes=EXPORT_SUFFIXES)
    run = as_run(run_or_path)
    write = _write_csv if path.suffix.lower() == ".csv" else _write_npz
    with replacing(path) as draft, draft.open("wb") as file:
        write(run, file)
    return path


def as_run(run_or_path: Run | PathLike) -> Run:
    return run_or_path if isinstance(run_or_path, Run) else load(run_or_path)


def missing_records(run: Run) -> int:
    return sum(int(count) for _, count in run.gaps)


def has_ending(run: Run) -> bool:
    """False for a log that was cut short or is still being written. How much it lacks cannot be known."""
    return bool(run.summary["ending"] != "unknown")


def _columns(run: Run) -> Columns:
    columns: Columns = {"iteration": run.iterations, "action": run.actions, "penalty": run.penalties}
    if run.readings is not None:
        columns["reading"] = run.readings
    if (table_penalties := run.table_penalties) is not None:
        columns |= {"bank": run.banks, "table_penalty": table_penalties}
    if run.header["format"] == 1 or run.settings.plant == "table":
        return columns
    columns |= {"time": run.times.round(7)} | run.values
    if (states := run.records.states) is not None and (within_limits := run.records.within_limits) is not None:
        columns |= {"state": np.array(STATE_NAMES)[states], "within_limits": within_limits.astype(np.uint8)}
    if run.settings.apparatus and run.settings.apparatus.has("valid") and run.records.valid is not None:
        columns["valid"] = run.records.valid.astype(np.uint8)
    for name, values in run.inputs.items():
        columns[name + "_input" * (name in columns)] = values
    return columns


def _write_npz(run: Run, file: BinaryIO) -> None:
    gaps = np.array(run.gaps, dtype=np.int64).reshape(-1, 2)
    about: dict[str, Any] = {
        "gaps": gaps,
        "target": run.target,
        "caption": run.caption,
        "ending": run.summary["ending"],
        "version": _NPZ_VERSION,
    }
    with zipfile.ZipFile(file, "w") as archive:  # not `np.savez`, whose own keywords a user's axis could be called
        for name, array in (about | _columns(run)).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                plain = np.asarray(array)
                np.save(member, plain.astype(str) if plain.dtype == object else plain)


def _write_csv(run: Run, file: BinaryIO) -> None:
    """Lay rows out as a matrix of characters and drop the padding: `np.savetxt` formats a row at a time."""
    columns = _columns(run)
    csv.writer(heading := io.StringIO(), lineterminator="\n").writerow(map(as_text, columns))
    file.write(heading.getvalue().encode())
    if run.header.get("float_bytes") == 4:  # so that 0.1 is not written with the digits of a longer float
        measured = [name for name, values in columns.items() if values is run.readings or name in run.inputs]
        columns |= {name: columns[name].astype(np.float32) for name in measured}
    for start in range(0, len(run.actions), _CSV_ROWS_AT_ONCE):
        fields = [_characters(column[start : start + _CSV_ROWS_AT_ONCE]) for column in columns.values()]
        commas = np.full((len(fields[0]), 1), ord(","), dtype=np.uint8)
        text = np.hstack([part for field in fields for part in (field, commas)])
        text[:, -1] = ord("\n")
        file.write(text.tobytes().replace(b"\0", b""))


def _characters(values: NDArray[Any]) -> NDArray[np.uint8]:
    """One row of ASCII for each value, padded with zero bytes."""
    if values.dtype.kind not in "iu" or values.min() < 0:  # slow to format, but there are often few different values
        distinct = np.unique(values)
        words = np.array(distinct.astype(str).astype("S").tolist())
        return words[np.searchsorted(distinct, values)].view(np.uint8).reshape(len(values), -1)
    digits = np.empty((len(str(values.max())), len(values)), dtype=np.uint8)
    for place, row in enumerate(digits[::-1]):
        rest = values // 10
        row[:] = values - 10 * rest + ord("0")
        if place:
            row *= values > 0
        values = rest
    return digits.T
