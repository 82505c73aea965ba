"""Reading a plant file: what it means, and how its mistakes are named."""

import json
import random

import pytest
from click.testing import CliRunner

import picosla
from picosla.cli import main
from picosla.errors import InputError
from picosla.plants.kinds import KINDS
from picosla.runs.options import resolve, settings_to_repeat
from picosla.runs.standalone import autostart_files

EVERYTHING = """
settle = "15ms"
reading = "reflected / forward"
valid = "forward > 0.2"
limit = "heat < 2.5"
good_enough = 0.03
trigger = "button == 0"
context = "round(band * 10)"

[axes]
side = { pins = [14], values = [0, 1] }
coil = { pins = [7, 8, 9], parts = [0.05, 0.11, 0.22], unit = "µH", scale = "log" }
duty = { pwm = 20, frequency = "50kHz", range = [0, 0.9], steps = 512, max_step = 0.02, start = 0.3, safe = 0 }
mirror = { stepper = { step = 2, direction = 3, backlash = 6 }, range = [-2000, 2000], steps = 4001 }

[inputs]
forward = 26
reflected = 27
heat = 28
button = 17
band = 19
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(old="", new=""):
        assert old in EVERYTHING
        (tmp_path / "p.toml").write_text(EVERYTHING.replace(old, new, 1), "utf-8")
        return "p.toml"

    return write


def obey(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_check_lists_the_pins_and_options_override_the_file(file):
    checked = obey("run", "--plant", file(), "--check", "--settle", "2min")
    assert (checked["settle_us"], checked["axes"]["coil"]["high"], checked["pins"]["GP20"]) == (
        120e6,
        0.38,
        "the PWM of duty",
    )
    assert checked["safe"] == {"side": 0, "coil": 0, "duty": 0, "mirror": None}
    assert list(checked["pins"]) == [f"GP{pin}" for pin in (2, 3, 7, 8, 9, 14, 17, 19, 20, 26, 27, 28)]


def test_it_is_rehearsed_without_a_model_and_repeated_from_its_log(file):
    summary = obey("run", "--plant", file(), "--simulate", "--iterations", 25, "--seed", 3, "-o", "a.sla")
    assert (summary["target"], summary["limits_broken"], summary["invalid_readings"]) == ("emulator", 0, 0)
    first = picosla.load("a.sla")
    assert settings_to_repeat("a.sla") == first.settings
    assert obey("run", "--repeat", "a.sla", "-o", "b.sla")["best_setting"] == summary["best_setting"]
    assert first.readings == pytest.approx(first.inputs["reflected"] / first.inputs["forward"])


def test_no_text_of_a_formula_goes_to_the_board(file):
    stored = b"".join(autostart_files(resolve(plant=file())).values())
    assert b"reflected / forward" not in stored
    assert b"round(" not in stored


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("heat = 28\n", "", "limit uses 'heat'"),
        ("heat < 2.5", "heat", "must be a condition"),
        ("round(band * 10)", "heat * 10", "round it"),
        ("forward > 0.2", "__import__('os')", "valid: the formula calls"),
        ("good_enough", "good_enuf", "did you mean good_enough"),
        ("band = 19", "band = 19\nscheme = 'lrp'", "move it above"),
        ("[axes]", "[axes]\nmaximise = true", "move it above"),
        ("settle", "scheme = 'lrp'\nsettle", "needs a graded reading and the scheme track"),
        ("settle", "invert = true\nsettle", "its own `invert`"),
        ('reading = "reflected / forward"', "", "give a reading"),
        ("pins = [14]", "pins = [9]", "GP9 would be both"),
        ("pins = [14]", "pins = [25]", "reserved"),
        ("pins = [14], ", "", "side is not wired"),
        ("values = [0, 1]", "values = [0, 1, 2]", "need 2 pins"),
        ("values = [0, 1]", "values = [1, 0]", "must rise"),
        ("0.11, 0.22]", "0.11]", "2 values for 3 pins"),
        ('frequency = "50kHz", ', "", "needs a frequency"),
        ("50kHz", "1MHz", "gives only 113 duties"),
        ("[0, 0.9]", "[0, 9]", "add duty"),
        ("start = 0.3", "start = 3", "outside"),
        ("max_step = 0.02", "max_step = 0.001", "does not reach"),
        ("pins = [14]", "pwm = 21, frequency = 50", "share a PWM counter"),
        ("pins = [14]", "pwm = 4, frequency = '50kHz'", "share a PWM channel"),
        ("direction = 3, ", "", "the direction of mirror needs a pin"),
        ("steps = 4001", "steps = 9000", "per_unit"),
    ],
)
def test_mistakes_are_named(file, old, new, words):
    with pytest.raises(InputError, match=words) as refusal:
        resolve(plant=file(old, new))
    assert str(refusal.value).count("p.toml") == 1


def test_a_spoiled_file_is_read_or_refused_in_words(file):
    chance, pieces = random.Random(0), ["0", "-1", "1e99", "nan", "0.5", "[]", "[[1]]", "'a'", "''", "true", "{}"]
    values = ["[14]", "[0, 1]", "[0.05, 0.11, 0.22]", '"log"', "= 20", '"50kHz"', "[0, 0.9]", "= 512", "= 0.02", "= 6"]
    values += ["= 0.3", "= 2,", "[-2000, 2000]", "= 4001", "= 26", "= 0.03", '"15ms"', '"heat < 2.5"']
    for old in values:
        for piece in chance.sample(pieces, 6):
            try:
                resolve(plant=file(old, "= " * old.startswith("=") + piece + "," * old.endswith(",")))
            except InputError as error:
                assert "p.toml" in str(error)


@pytest.mark.parametrize("kind", KINDS)
def test_each_new_file_works_on_its_model(tmp_path, kind):
    path = obey("plant", "--new", kind, "-o", tmp_path / "my plant.toml")["output"]
    summary = obey("plant", path, "--simulate", "--iterations", 150, "--seed", 1)
    assert (summary["ending"], summary["missed_ticks"]) == ("finished", 0)
    least, most = {"antenna": (0, 0.04), "solar": (65, 77), "fibre": (2.5, 3.1), "scan": (1.8, 2.8)}.get(kind, (0, 0))
    assert least <= (summary["best_reading"] or 0) <= most


def test_every_input_that_is_lacking_is_named_with_the_cure(tmp_path):
    text = "limit = 'heat < 2'\ntrigger = 'button == 0'\nactions = 4\nrate = 5\n[inputs]\nlight = 26"
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=r"under \[inputs\] for each: `heat = PIN`, `button = PIN`"):
        resolve(plant=tmp_path / "p.toml")
