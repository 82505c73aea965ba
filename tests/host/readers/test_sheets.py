import contextlib
import random

import numpy as np
import pytest

from picosla.errors import InputError
from picosla.readers import rows
from picosla.readers.sheets import read_sheet


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "sheet.csv"
        path.unlink(missing_ok=True)  # overwriting waits for the disk
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheet(path, **options)

    return read


@pytest.mark.parametrize("expect", [(), ("gain",)])
@pytest.mark.parametrize(
    "content",
    [
        "n,gain\n1,0.029\n2,1.5\n",
        "\ufeffN;GAIN\r\n1;0,029\r\n2;1,5\r\n",
        "n\tGain (dB)\r1\t0.029\r2\t1.5",
        'n,gain\n1,"0,029"\n2,"1,5"\n',
        "Gain\n\n,,\nn, gain,\n1, 0.029,\n,,\n2, 1.5,\n",
        "Bench 3, Monday\nn;gain\n1;2,9 %\n2;150%\n",
        "n|gain [%]\n1|2.9\n2|150\n",
        "sep=;\nn;gain\n1;2,9E-2\n2;+1,5\n",
        "Messung µ\nn;gain\n1;0,029\n2;1,5\n",
    ],
)
def test_every_spelling_gives_the_same_numbers(read, content, expect):
    sheet = read(content, expect=expect)
    assert sheet.numbers("n").tolist() == [1, 2]
    assert sheet.numbers("gain").tolist() == [0.029, 1.5]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "7.000"], [1.234, 7]),
        (["1.234,5", "1 234", "1,234,567", "−2"], [1234.5, 1234, 1234567, -2]),
        (["(1,5)", "2,5-", "3"], [-1.5, -2.5, 3]),
    ],
)
def test_marks_are_read_from_their_context(read, cells, values):
    assert read("\n".join(["v", *cells]), expect=["v"]).numbers("v").tolist() == values


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("n;v\n1;1,234\n", "line 2: v '1,234' is ambiguous"),
        ("n;v\n0,5;1.234\n", "line 2: v '1.234' is ambiguous"),
        ("n\tv\n1\t950\n2\t1.450\n", "line 3: v '1.450' is ambiguous"),
        ("v,name\n1,a\n3,b\n2,Average v\n", "line 4: 'Average v' looks like a footer"),
        ("name,v\na,1\nb,3\nMean,2\nBest,1\n", "line 4: 'Mean' looks like a footer"),
        ("name,v\na,1\nb,1\nc,2\n,1.33\n", "line 5: this row, with no name and a sum or mean"),
        ("day;v\n3.10;950\n4.10;1.450\n", "line 3: v '1.450' is ambiguous"),
        ("n,v\n\n1,\n", "line 3: v is missing"),
        ("n,v\n1,nan\n", "line 2: v 'nan' is not a number"),
        ("n,v\n1,1e999\n", "line 2: .* too large"),
        ("n,v\n1,5%\n2,1\n", "line 3: .* no % sign"),
        ("n,v\n1,0,5\n", "line 2: 3 cells.*decimal commas"),
        ("n,v,\n1,0,5\n", "line 2: '5' is in a column that has no name"),
        ("n,v,w\n1,0\n", "line 2: 2 cells"),
        ('v,note\n1,"a\n2,b', "line 2: a quotation mark"),
        ("v,V\n1,2\n", "more than one column"),
        ("1,2\n", "no column 'v'"),
        ("n,v\n", "no rows"),
        ("\n", "empty"),
        ("v\n1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_doubtful_file_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, expect=["v"]).numbers("v")


def test_text_columns_and_gaps(read):
    sheet = read('kind,size\n"a, b",1\nc,\nd,3\n')
    assert list(sheet.text("kind")) == ["a, b", "c", "d"]
    assert [sheet.is_numeric(name) for name in sheet.names] == [False, True]
    np.testing.assert_array_equal(sheet.numbers("size", allow_empty=True), [1, np.nan, 3])


@pytest.mark.parametrize("rows", ["average,1 good,2 Average,3", "a,1 b,2 ,4", "off,0 min,1 max,2"])
def test_last_rows_that_are_data(read, rows):
    assert len(read("\n".join(["grade,v", *rows.split()]))) == 3


def test_a_first_row_of_numbers_is_not_a_header(read):
    with pytest.raises(InputError, match="header"):
        read("1,2\n3,4\n")


def test_size_limit(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_BYTES", 3)
    with pytest.raises(InputError, match="limit"):
        read("v\n1\n")


def test_noise_gives_finite_numbers_or_an_input_error(read):
    rng = random.Random(1)
    for _ in range(1000):
        content = rng.choice(["", "v\n", "v;w\n"]) + "".join(rng.choices('v019.,;\n\n"%e- \t', k=12))
        with contextlib.suppress(InputError):
            assert np.isfinite(read(content, expect=rng.choice([(), ["v"]])).numbers("v")).all()
