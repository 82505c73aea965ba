import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from picosla.errors import InputError
from picosla.readers import units
from picosla.runs.options import resolve
from picosla.runs.settings import Settings

GPIO = {"plant": "gpio", "actions": 16, "rate": 100}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "name a table"),
        ({"table": "neville", "actions": 64}, "128"),
        ({"table": "neville", "scheme": "lri", "beta": 0.5}, "--beta is an option of --scheme lrp"),
        ({"table": "neville", "scheme": "lrp", "alpha": 1.5}, "--alpha must be from 0 to 1"),
        ({"table": "neville", "scheme": "lrp", "addie_bits": 8, "addie_clocks": 257}, "256"),
        ({"table": "neville", "bank": 2}, "--bank"),
        ({"table": "needle", "switch_every": 5}, "several banks"),
        ({"table": "neville", "switch_at": "9,3"}, "must rise"),
        ({"table": "neville", "rate": "0.01"}, "slowest rate is 0.1 Hz"),
        ({"table": "neville", "iterations": -1}, "--iterations"),
        ({"table": "neville", "colour": 1}, "no option colour"),
        ({"table": np.zeros((3, 32768)), "scheme": "lrp"}, "fewer banks"),
        ({"table": np.zeros(32768), "scheme": "pursuit"}, "use --scheme adaptive or lri or lrp"),
        ({"plant": "gpio", "actions": 16}, "--rate or --settle"),
        ({"plant": "gpio", "rate": 10}, "--actions"),
        (GPIO | {"settle": "10ms"}, "settling time of 10 ms"),
        (GPIO | {"exclude": "0,3"}, "safe action, 0, is excluded"),
        (GPIO | {"exclude": "16"}, "0 to 15"),
        (GPIO | {"exclude": "0-15"}, "leaves no action"),
        (GPIO | {"strobe_pin": 3}, "GP3 would be both"),
        (GPIO | {"latch_pin": 20}, "GP23, which is reserved"),
        (GPIO | {"plant": "adc", "adc_pin": 5}, "no ADC"),
        (GPIO | {"plant": "adc", "range": "0:5"}, "within 0:3.3"),
        (GPIO | {"maximise": True}, "adc"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(InputError, match=re.escape(words)):
        resolve(**options)


@pytest.mark.parametrize("options", [{"table": "neville"}, GPIO | {"settle": 50}, GPIO | {"settle": "2s"}])
def test_the_top_rate_that_a_refusal_names_is_accepted(options):
    with pytest.raises(InputError) as refusal:
        resolve(**options | {"rate": "1MHz"})
    top = float(re.search(r"top rate is ([\d.]+) Hz", str(refusal.value))[1])
    assert resolve(**options | {"rate": top}).rate_hz == pytest.approx(top, rel=0.01)
    with pytest.raises(InputError):
        resolve(**options | {"rate": top * 1.05})


def test_given_only_a_rate_the_sample_is_late():
    assert 0.9 < resolve(**GPIO).settle / resolve(**GPIO).period < 1


def test_units():
    assert {units.hertz(rate) for rate in (40_000, "40kHz", "40 KHZ", "4e4", "0.04MHz")} == {40_000}
    assert [units.seconds(time, "", bare="us") for time in ("15ms", 15_000, "15000µs")] == pytest.approx([0.015] * 3)


@settings(derandomize=True, max_examples=300, database=None)
@given(st.text("0123456789.,-:+e kHzMmsµ²٣\n", max_size=8))
def test_any_text_is_read_or_refused(text):
    parsers = (units.hertz, units.interval, lambda t: units.whole_numbers(t, "", below=99, most=99))
    for parse in parsers:
        try:
            assert np.isfinite(parse(text)).all()
        except InputError as refusal:
            assert str(refusal)


def test_settings_survive_their_log():
    import json

    before = resolve("neville", stride=2, exclude="3-9", prior=np.linspace(0, 1, 64), switch_at=[5, 9], invert=True)
    assert Settings.from_json(json.loads(json.dumps(before.to_json()))) == before
