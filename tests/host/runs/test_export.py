import csv
import dataclasses

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.runs import export
from picosla.runs.export import export_run
from sample_runs import as_real_plant, neville, without


def rows(run, tmp_path):
    with export_run(run, tmp_path / "run.csv", force=True).open(newline="") as file:
        return list(csv.reader(file))


def test_csv_has_a_row_for_each_record(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_CSV_ROWS_AT_ONCE", 300)
    run = without(neville(switch_every=1200), 10, 25)
    header, *body = rows(run, tmp_path)
    assert header == ["iteration", "action", "penalty", "bank", "table_penalty"]
    assert [row[0] for row in body] == [str(at) for at in [*range(10), *range(25, 2000)]]
    for row, action, penalty in zip(body, run.actions, run.penalties, strict=True):
        bank = int(row[0]) // 1200
        assert row[1:4] == [str(action), str(penalty), str(bank)]
        assert float(row[4]) == pytest.approx(run.table.penalties[bank, action])


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_csv_loses_no_digit(tmp_path, kind):
    generator = np.random.default_rng(1)
    readings = (generator.normal(size=2000) * 10.0 ** generator.integers(-20, 20, 2000)).astype(kind)
    readings[:3] = np.nan, np.inf, 0
    iterations = np.arange(2000) + 10**10 - 1000
    run = dataclasses.replace(neville(), table=None, readings=readings, iterations=iterations)
    header, *body = rows(run, tmp_path)
    assert header == ["iteration", "action", "penalty", "reading"]
    assert [row[0] for row in body] == [str(at) for at in iterations]
    np.testing.assert_array_equal([kind(row[3]) for row in body], readings)


def test_a_run_without_records_gives_a_header(tmp_path):
    run = without(as_real_plant(neville(), readings=False), 0, 2000)
    assert rows(run, tmp_path) == [["iteration", "action", "penalty"]]


def test_npz_holds_the_columns_and_the_gaps(tmp_path):
    run = without(without(neville(), 10, 25), 1900, 2000)
    header, *body = rows(run, tmp_path)
    with np.load(export_run(run, tmp_path / "run.NPZ"), allow_pickle=False) as stored:
        for name, column in zip(header, np.array(body, dtype=float).T, strict=True):
            np.testing.assert_allclose(stored[name], column, rtol=1e-6)
        assert stored["gaps"].tolist() == [[10, 15], [1900, 100]]
        assert (stored["target"], stored["version"]) == ("emulator", 1)


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv or \.npz"):
        export_run(neville(), tmp_path / "run.xlsx")
