"""The k7 reader against a trace small enough to work by hand."""

import contextlib
import gzip

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.tables import k7
from picosla.tables.k7 import read_k7

# Node 2 logs the first burst a second late, and misses the second burst on channel 11. Nobody hears 26.
TRACE = """{"channels": [11, 12, 26], "node_count": 3}
datetime,src,dst,channel,mean_rssi,pdr,tx_count
2020-05-01T00:00:00.0,0,1,11,-70,1.0,100
2020-05-01T00:00:01.0,0,2,11,-80,0.5,100
2020-05-01T01:30:00.0,0,2,12,-80,0.75,100
2020-05-01T03:00:00.0,0,1,11,-70,0.8,100
"""


def written(tmp_path, text, name="site.k7"):
    path = tmp_path / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return path


@pytest.mark.parametrize("name", ["site.k7", "site.k7.gz"])
def test_a_missed_burst_counts_as_lost(tmp_path, name):
    trace = read_k7(written(tmp_path, TRACE, name))
    assert (trace.channels, trace.links) == ((11, 12, 26), [("0", "1"), ("0", "2")])
    assert trace.table(0, 1).penalties == pytest.approx(np.array([[0.1, 1, 1]]))
    assert trace.table(0, 2).penalties.tolist() == [[0.75, 0.25, 1]]
    assert trace.table(0, 2).grid is None


def test_a_slice_without_a_burst_keeps_the_last_value(tmp_path):
    table = read_k7(written(tmp_path, TRACE)).table(0, 2, banks=3)
    assert table.penalties.tolist() == [[0.5, 0.25, 1], [0.5, 0.25, 1], [1, 0.25, 1]]


def test_order_case_separators_and_blank_lines_do_not_matter(tmp_path):
    header, *lines = TRACE.splitlines()
    names, *rows = (line.replace(",", ";").replace("0.75", "0,75").replace("0.8", "0,8") for line in lines)
    rows = [row.replace(";0.5;", ";0,5;").replace(";1.0;", ";1;") for row in rows]
    untidy = "\ufeff" + "\r\n".join([header, "", names.upper(), *reversed(rows), ";;;"])
    tables = [read_k7(written(tmp_path, text)).table(0, 2, banks=3) for text in (TRACE, untidy)]
    assert tables[0] == tables[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"channels"', '"bands"', "not a k7 trace"),
        ("11, 12, 26", "11", "2 to 1,024 channels"),
        ("pdr", "ratio", "no column 'pdr': line 2"),
        ("0.75", "75", "line 5: pdr '75'"),
        ("0.75", "nan", "line 5: pdr 'nan'"),
        ("0.75", "0,75", "line 5: 8 cells"),
        ("2,12", "2,13", "line 5: channel '13'"),
        ("T03", "T33", "line 6"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_k7(written(tmp_path, TRACE.replace(old, new)))


def test_absent_links_files_and_room(tmp_path, monkeypatch):
    path = written(tmp_path, TRACE, "site.k7.gz")
    with pytest.raises(InputError, match="no link from 1 to 0"):
        read_k7(path).table(1, 0)
    with pytest.raises(InputError, match="cannot read"):
        read_k7(tmp_path / "absent.k7")
    monkeypatch.setattr(k7, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read_k7(path)


@pytest.mark.parametrize("name", ["site.k7", "site.k7.gz"])
def test_damage_gives_a_table_or_a_message(tmp_path, name):
    rng, path, refused = np.random.default_rng(0), written(tmp_path, TRACE, name), 400
    whole = path.read_bytes()
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] = rng.choice(list(b'019,-."\n\0\xff[e'))
        path.unlink()  # overwriting waits for the disk
        path.write_bytes(damaged)
        with contextlib.suppress(InputError):
            trace = read_k7(path)
            assert trace.table(*trace.links[0], banks=4).penalties.shape == (4, len(trace.channels))
            refused -= 1
    assert 0 < refused < 400


def test_rows_with_an_empty_end_or_channel_change_no_link(tmp_path):
    more = "".join(f"2020-05-01T02:00:00,{row},-70,0.6,100\n" for row in (",,11.0", "0.0,,11", "0,1,"))
    plain, trace = (read_k7(written(tmp_path, text)) for text in (TRACE, TRACE + more))
    assert (trace.table(0, 1), trace.without_channel) == (plain.table(0, 1), 1)
    assert trace.table(0, "").penalties.tolist() == [[0.4, 1, 1]]
