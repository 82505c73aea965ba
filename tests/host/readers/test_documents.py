import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from picosla import BoardEnv
from picosla.errors import InputError
from picosla.readers.documents import read_toml


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"Actons = 4", "Actons is not known; did you mean actions"),
        (b"actions = 4\nACTIONS = 5", "actions is also given as ACTIONS"),
        (b"actions = true", "actions must be a whole number"),
        (b"maximise = 'no'", "maximise must be true or false"),
        (b"[inputs.Heat]\npn = 26", r"inputs\.Heat\.pn is not known; did you mean pin"),
        (b"simulate = 'neville'\n[inputs]\nheat = 27\nexclude = 20", r"inputs\.exclude is an option; move it above"),
        ("actions = 4\r\nplant = “adc”\r\n".encode(), "line 2.*curly"),
        (b"simulate_noise = 0,05", "decimal point"),
        (b"maximise = True", "lower case"),
        (rb'table = "C:\Users\me.csv"', "single quotes"),
        (rb'table = "tables\new.csv"', "single quotes"),
        (b"settle = 15ms", "line 1"),
        (b"simulate = 'neville'\nsafe_action = 500", r"e\.toml: .*safe.action"),
        ("actions = 4".encode("utf-16"), "save it as UTF-8"),
        (b"a = " + b"[" * 5000, "not TOML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_key_and_the_cure(tmp_path, content, words):
    (tmp_path / "e.toml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        BoardEnv.from_toml(tmp_path / "e.toml")


def test_sections(tmp_path):
    (tmp_path / "d.toml").write_text("[[Rule]]\nWeight = 1\n[[Rule]]\nname = 'b'\n")
    first, second = read_toml(tmp_path / "d.toml").sections("rule")
    assert (first.get("weight", float), first.get("name", str, None)) == (1, None)
    with pytest.raises(InputError, match=r"Rule\[2\]\.weight is missing"):
        second.get("weight", float)
    (tmp_path / "d.toml").write_text("[rule]\nweight = 1\n")
    with pytest.raises(InputError, match=r"each headed \[\[rule"):
        read_toml(tmp_path / "d.toml").sections("rule")


KEYS = "actions grid range bins observe exclude reward rate settle plant latch_pin switch_at inputs.a inputs.b.pin"
VALUES = ["-1", "4", "26", "1.5", "nan", "true", "''", "'adc'", "[]", "[1, 2]", "['a']", "[[1]]", "[{}]", "2001-01-01"]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.sampled_from(KEYS.split()), st.sampled_from(VALUES), max_size=2))
def test_any_value_works_or_is_refused_in_words(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.unlink(missing_ok=True)  # overwriting waits for the disk
    path.write_text("simulate = 'needle'\n" + "".join(f"{key} = {value}\n" for key, value in values.items()))
    with contextlib.suppress(InputError), BoardEnv.from_toml(path) as env:
        assert env.reset()[0] in env.observation_space


def test_accents_compare_equal_but_a_file_keeps_its_name(tmp_path):
    (tmp_path / "a.toml").write_text('"e\u0301" = ["e\u0301"]\ntable = "e\u0301.csv"', "utf-8")
    document = read_toml(tmp_path / "a.toml")
    assert (document.get("\xe9", list), document.file("table")) == (["\xe9"], "e\u0301.csv")
