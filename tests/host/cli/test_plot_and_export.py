import json

import numpy as np
import pytest
from click.testing import CliRunner

from picosla.cli import main
from sample_runs import emulate

each_command = pytest.mark.parametrize(
    ("command", "name"), [(["plot", "--panel", "map"], "run.png"), (["export"], "run.csv")]
)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "run.sla"
    emulate("neville", 20_000, output=path)
    return path


def picosla(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@each_command
def test_an_output_is_replaced_only_by_force(log, tmp_path, command, name):
    output = tmp_path / name
    output.write_bytes(b"mine")
    refused = picosla(*command, log, "-o", output)
    assert (refused.exit_code, output.read_bytes()) == (1, b"mine")
    assert "--force" in refused.stderr

    forced = picosla(*command, log, "-o", output, "--force", "--json")
    expected = {"output": str(output), "target": "emulator", "records": 20_000, "lost_records": 0, "ending": "finished"}
    assert (json.loads(forced.stdout), forced.stderr) == (expected, "")
    assert output.stat().st_size > 10_000


@each_command
def test_a_damaged_log_gives_its_output_and_a_warning(log, tmp_path, command, name):
    content = bytearray(log.read_bytes())
    content[len(content) // 2] ^= 0xFF
    (tmp_path / "damaged.sla").write_bytes(content)
    result = picosla(*command, tmp_path / "damaged.sla", "-o", tmp_path / name, "--json")
    counts = json.loads(result.stdout)
    assert result.exit_code == 0
    assert 0 < counts["lost_records"] == 20_000 - counts["records"]
    assert f"{counts['lost_records']:,} of 20,000" in result.stderr
    assert (tmp_path / name).exists()


@pytest.mark.parametrize(("command", "name"), [("plot", "cut.svg"), ("export", "cut.csv"), ("export", "cut.npz")])
def test_a_log_that_was_cut_short_says_so(log, tmp_path, command, name):
    (tmp_path / "cut.sla").write_bytes(log.read_bytes()[: log.stat().st_size // 2])
    result = picosla(command, tmp_path / "cut.sla", "-o", tmp_path / name, "--json")
    told = json.loads(result.stdout)
    assert (result.exit_code, told["ending"]) == (0, "unknown")
    assert 0 < told["records"] < 20_000
    assert "no ending" in result.stderr
    if name.endswith(".svg"):
        assert "no ending" in (tmp_path / name).read_text(encoding="utf-8")
    if name.endswith(".npz"):
        assert np.load(tmp_path / name)["ending"] == "unknown"


@each_command
def test_what_is_not_a_log_is_refused(tmp_path, command, name):
    (tmp_path / "notes.sla").write_text("hello")
    result = picosla(*command, tmp_path / "notes.sla", "-o", tmp_path / name)
    assert result.exit_code == 1
    assert "not a run log" in result.stderr
    assert not (tmp_path / name).exists()


def test_plot_draws_the_panels_and_stages_asked_for(log, tmp_path):
    picosla("plot", log, "-o", tmp_path / "a.svg", "--panel", "Distribution", "--stages", "70, 1234")
    drawing = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert "first 1,234" in drawing
    assert "Output map" not in drawing


@pytest.mark.parametrize(("option", "cure"), [("--stages", "100,500,2000"), ("--panel", "choose from map")])
def test_a_bad_option_names_its_cure(log, tmp_path, option, cure):
    result = picosla("plot", log, "-o", tmp_path / "a.png", option, "lots")
    assert result.exit_code != 0
    assert cure in result.stderr
