"""The PROM plant, seen through the log."""

import numpy as np
import pytest

import picosla


def explore(table, iterations, **options):
    """With α = 1 nothing is learned, so every action keeps being tried."""
    return picosla.run(table, scheme="lri", alpha=1, iterations=iterations, seed=3, port="emulator", **options)


def rates(run):
    return np.bincount(run.actions, run.penalties) / np.bincount(run.actions)


def test_zero_is_never_and_one_is_always():
    observed = rates(explore([0, 1 / 255, 0.25, 254 / 255, 1], 100_000))
    assert (observed[0], observed[4]) == (0, 1)
    assert observed[[1, 3]] == pytest.approx([1 / 255, 254 / 255], abs=0.0015)
    assert observed[2] == pytest.approx(0.25, abs=0.01)


def test_noise_is_centred_and_saturates():
    saturated = np.mean(np.clip(np.arange(16) - 7.5, 0, None)) / 255
    observed = rates(explore([0, 0.4, 1], 90_000, noise_bits=4))
    assert observed[[0, 2]] == pytest.approx([saturated, 1 - saturated], abs=0.002)
    assert observed[1] == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize(
    ("options", "banks"),
    [
        ({"bank": 1}, [1] * 10),
        ({"switch_every": 1}, [0, 1, 2] * 3 + [0]),
        ({"switch_every": 4, "bank": 2}, [2] * 4 + [0] * 4 + [1] * 2),
        ({"switch_at": "1,3,4,9"}, [0, 1, 1, 2, 0, 0, 0, 0, 0, 1]),
        ({"switch_at": 5, "first_iteration": 1000}, [0] * 5 + [1] * 5),
    ],
)
def test_banks_switch_at_the_iterations_named(options, banks):
    run = explore([[0, 0], [1, 1], [0, 0]], 10, **options)
    assert run.banks.tolist() == banks
    assert run.penalties.tolist() == [bank == 1 for bank in banks]
