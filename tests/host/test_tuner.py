"""The Tuner's own interface: what it takes, what it refuses, and saving. Its search is tested in tests/firmware."""

import numpy as np
import pytest

import picosla
from picosla.schemes import SCHEMES

AXES = {"coil": [0, 0.05, 0.11, 0.16], "bias": range(4096)}


def run(tuner, probes):
    settings = []
    for _ in range(probes):
        settings.append(tuner.ask())
        tuner.tell(np.float32((settings[-1]["coil"] - 0.11) ** 2 + (settings[-1]["bias"] / 1000 - 3) ** 2 + 1))
    return settings


def test_settings_are_in_the_users_units_and_a_seed_repeats_them():
    tuner = picosla.Tuner(AXES, start={"coil": 0.05, "bias": 1800}, scales={"coil": "log"}, seed=1)
    assert (tuner.state, tuner.best, tuner.best_reading) == ("searching", None, None)
    assert tuner.ask() == tuner.ask() == {"coil": 0.05, "bias": 1800}
    run(tuner, 100)
    assert tuner.best == {"coil": 0.11, "bias": pytest.approx(3000, abs=3)}
    first, again, other = (run(picosla.Tuner(AXES, seed=seed), 10) for seed in (5, 5, 6))
    assert first == again != other


@pytest.mark.parametrize("probes", [0, 7, 40, 120])
def test_a_restored_tuner_carries_on_exactly(probes):
    tuner, restored = picosla.Tuner(AXES, seed=1), picosla.Tuner(AXES, seed=2)
    run(tuner, probes)
    assert restored.restore(tuner.save())
    assert (restored.best, restored.state, run(restored, 40)) == (tuner.best, tuner.state, run(tuner, 40))


def test_a_state_of_other_axes_or_another_revision_serves_as_a_prior(monkeypatch):
    tuner = picosla.Tuner(AXES, seed=1)
    run(tuner, 100)
    saved, finer = tuner.save(), picosla.Tuner(AXES | {"bias": np.arange(8000) / 2})
    assert not finer.restore(saved) and finer.ask() == tuner.best
    monkeypatch.setattr(picosla.Tuner.save.__globals__["SCHEME"], "revision", SCHEMES["track"].revision + 1)
    newer = picosla.Tuner(AXES)
    assert not newer.restore(saved) and newer.ask() == tuner.best


def test_a_damaged_state_is_refused_and_changes_nothing():
    tuner = picosla.Tuner(AXES, seed=1)
    run(tuner, 30)
    saved = tuner.save()
    flipped = [saved[:at] + bytes([saved[at] ^ 2]) + saved[at + 1 :] for at in (*range(30), 5000, len(saved) - 1)]
    for damaged in (b"", saved[:10], saved[:-1], *flipped):
        with pytest.raises(ValueError, match="state"):
            tuner.restore(damaged)
    assert tuner.save() == saved


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"maximise": "yes"}, "maximise must be True or False"),
        ({"good_enough": float("nan")}, "good_enough must be a finite number"),
        ({"start": {"bias": 5000}}, "the start of bias, 5000, is outside 0 to 4095"),
        ({"relays": ["coils"]}, "relays names 'coils'"),
        ({"prior": [{"coil": 0}]}, "a value for each of coil, bias"),
        ({"exclude": [{"coil": (0.06, 0.07)}]}, "coil has no value from 0.06 to 0.07"),
        ({"exclude": [{"bias": (0, 4095)}]}, "leaves no setting"),
        ({"exclude": [{"bias": 7}], "start": {"bias": 7}}, "the start is excluded"),
        ({"exclude": [{"bias": value} for value in range(9)]}, "at most 8 ranges"),
    ],
)
def test_a_mistake_is_named(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        picosla.Tuner(AXES, **options)
