import contextlib
import random

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.runs.space import Space
from picosla.tables import AxisLabel, Table, load_table, save_table


@pytest.mark.parametrize("axes", [None, ([3, 1, 2], [0.1, -7.0]), ([1], [2, 1, 0], [5, 6])])
def test_csv_is_lossless_in_any_row_order(tmp_path, axes):
    table, path = Table(np.random.default_rng(0).random((2, 6)), axes=axes), tmp_path / "t.csv"
    save_table(table, path, extra_columns={"uncertainty": np.arange(6)})
    header, *rows = path.read_text().splitlines()
    random.Random(0).shuffle(rows)
    path.write_text("\n".join([header, *rows]))
    assert header.endswith("penalty,uncertainty")
    assert load_table(path) == table


@pytest.mark.parametrize(
    "content", ["penalty\n0,1\n0,2\n0,3\n0,4\n", "Y;X;Penalty\n1;5;40%\n0;2;10%\n0;5;30%\n1;2;20%\n"]
)
def test_csv_without_actions(tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    assert load_table(tmp_path / "t.csv").penalties.tolist() == [[0.1, 0.2, 0.3, 0.4]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("penalty\n0.5\n25\n", "line 3: penalty '25' is not from 0 to 1"),
        ("action,penalty\n0,0\n1,0\n1,1\n", "line 4: duplicate: action 1 is also on line 3"),
        ("action,penalty\n0,0\n2,0\n", "action 1 is missing"),
        ("action,penalty\n1,0\n2,0\n", "count from 0"),
        ("action,penalty\n0,0\n1.5,0\n", "line 3: .* whole number"),
        ("bank,penalty\n1,0\n1,0\n", "no rows for bank 0"),
        ("bank,penalty\n0,0\n0,0\n1,0\n", "bank 1 has 1"),
        ("x,y,penalty\n0,0,0\n0,1,0\n1,0,0\n", "x = 1, y = 1 is missing"),
        ("action,x,y,penalty\n0,0,0,0\n1,1,0,0\n2,0,1,0\n3,1,1,0\n", "line 3: .* y varying fastest"),
    ],
)
def test_nothing_is_guessed(tmp_path, content, cause):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        load_table(tmp_path / "t.csv")


def test_image_bytes(tmp_path):
    for name in ("t.bin", "t.hex"):
        save_table(load_table([[0, 1], [0.2, 0.4]]), tmp_path / name)
    assert (tmp_path / "t.bin").read_bytes() == b"\x00\xff\x33\x66" + b"\xff" * 1020
    assert (tmp_path / "t.hex").read_text().split() == [":0400000000FF336664", ":00000001FF"]


@pytest.mark.parametrize("name", ["t.bin", "t.HEX"])
def test_images_need_the_right_sizes(tmp_path, name):
    neville, path = load_table("neville"), tmp_path / name
    save_table(neville, path)
    np.testing.assert_array_equal(load_table(path, grid=(16, 4), banks=2, stride=2).prom, neville.prom[:, ::2])
    for actions, banks in [(None, 2), (128, None), (64, 2), (128, 3), (256, 2), (1024, 2)]:
        with pytest.raises(InputError, match="--actions"):
            load_table(path, actions=actions, banks=banks)


def test_a_hex_image_with_a_hole_is_refused(tmp_path):
    (tmp_path / "t.hex").write_text(":0100000000FF\n:0100020000FD\n:00000001FF\n")
    with pytest.raises(InputError, match="0x0001"):
        load_table(tmp_path / "t.hex", actions=3)


@pytest.mark.parametrize("name", ["t.csv", "t.hex"])
def test_damaged_files_load_or_raise_input_errors(tmp_path, name):
    path, rng = tmp_path / name, random.Random(0)
    save_table(Table(np.linspace(0, 1, 8).reshape(2, 4).round(2), (2, 2)), path)
    clean = path.read_bytes()
    for _ in range(400):
        at = rng.randrange(len(clean))
        path.unlink()  # overwriting waits for the disk
        path.write_bytes(clean[:at] + bytes(rng.choices(b'019,.-:e"\n\xff', k=rng.randrange(3))) + clean[at + 1 :])
        with contextlib.suppress(InputError):
            assert load_table(path, actions=4, banks=2).penalties.max() <= 1


def test_labels_survive_csv_json_strides_and_reach_a_run(tmp_path):
    labels = (AxisLabel("time", "s"), AxisLabel("=L, coil", "µH", log=True, relays=True))
    table, path = Table(np.linspace(0, 1, 8), axes=([1, 2], [0, 0.1, 0.3, 0.9]), labels=labels), tmp_path / "t.csv"
    save_table(table, path)
    header, *rows = path.read_text("utf-8").splitlines()
    assert header.startswith("action,x,y,penalty,") and "'=L" in rows[0]
    path.write_text("\n".join([header, *reversed(rows)]), "utf-8")
    assert load_table(path, stride=2).labels == Table.from_json(table.to_json()).labels == labels
    axes = [(axis.name, axis.unit, axis.log, axis.relays) for axis in Space.of_table(table).axes]
    assert axes == [("time_axis", "s", False, False), ("=L, coil", "µH", True, True)]


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("penalty,table_format\n0,3\n1,\n")
    with pytest.raises(InputError, match="format 3; upgrade"):
        load_table(tmp_path / "t.csv")


def test_a_written_table_is_read_past_the_limit_on_other_files(tmp_path, monkeypatch):
    labels = (AxisLabel("a, b", "V"), AxisLabel("c", log=True))
    table, path = Table(np.random.default_rng(0).random((3, 4096)), (64, 64), labels=labels), tmp_path / "t.csv"
    save_table(table, path)
    with monkeypatch.context() as patch:
        patch.setattr("picosla.readers.rows.MAX_BYTES", 0)
        assert load_table(path) == table and load_table(path).labels == labels
    path.write_text(path.read_text().replace("\n9,0,0.0,9.0,0.", "\n9,0,0.0,9.0,0,"))
    with pytest.raises(InputError, match="x_axis must hold one text"):
        load_table(path)


@pytest.mark.parametrize(("rows", "limit"), [(40_000, "32,768"), (9_000_000, "8,400,000")])
def test_too_many_rows(tmp_path, rows, limit):
    (tmp_path / "t.csv").write_text("penalty\n" + "0\n" * rows)
    with pytest.raises(InputError, match=f"limit of {limit} rows"):
        load_table(tmp_path / "t.csv")


def test_an_axis_after_the_penalty_of_a_large_table(tmp_path):
    (tmp_path / "t.csv").write_text("action,penalty,x\n" + "".join(f"{at},0.5,{2 * at}\n" for at in range(20_000)))
    assert load_table(tmp_path / "t.csv").axes[0][-1] == 39_998
