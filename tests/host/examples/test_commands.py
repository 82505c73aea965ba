"""The worked examples' tables, on small files of their own."""

import gzip
import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from picosla.cli import main
from picosla.tables import load_table

TRACE = (
    '{"channels": [11, 12]}\ndatetime,src,dst,channel,pdr\n2020-05-01T00:00,0,18,11,0.25\n2020-05-01T02:00,0,18,12,1\n'
)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("trace.k7.gz").write_bytes(gzip.compress(TRACE.encode()))
    Path("antenna.s1p").write_text("# MHz S RI R 50\n7 0.6 0\n8 0.6 0\n")


def picosla(arguments):
    return CliRunner().invoke(main, shlex.split(arguments), catch_exceptions=False)


def test_a_link_becomes_its_losses():
    picosla("table trace.k7.gz --link 0:18 --banks 2 -o link.csv")
    assert load_table("link.csv").penalties.tolist() == [[0.75, 0]] * 2


def test_200_ohms_is_matched_by_the_textbook_network():
    """Q is √3, so 1.94 µH and 194 pF at 7.1 MHz, with the capacitor across the antenna."""
    pytest.importorskip("skrf")
    best = json.loads(picosla("table antenna.s1p --frequency 7.1MHz -o tuner.csv --json").stdout)["best_action"]
    place = [column[best] for column in load_table("tuner.csv").coordinates.values()]
    assert place == pytest.approx([0, 1.94, 194], rel=0.15)  # the capacitors jump from 179 to 220 pF


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trace.k7.gz", "such as 0:18"),
        ("trace.k7.gz --link 0:19", "no link from 0 to 19"),
        ("trace.k7.gz --link 0:18 --banks 0", "from 1 to 256"),
        ("trace.k7.gz --link 0:18 --maximise", "penalties already"),
        ("neville --link 0:18", "--link is for"),
        ("neville --frequency 7MHz", "--frequency is for"),
        ("neville --seed 1", "--seed chooses"),
        ("solar --seed -1", "0 or more"),
        ("solar", '"examples" extra'),
        ("antenna.s1p --frequency 7.1MHz", '"examples" extra'),
    ],
)
def test_a_mistake_or_a_missing_extra_is_explained(monkeypatch, arguments, message):
    for module in ("pvlib", "skrf.io.touchstone"):
        monkeypatch.setitem(sys.modules, module, None)
    result = picosla(f"table {arguments}")
    assert result.exit_code
    assert message in result.output
