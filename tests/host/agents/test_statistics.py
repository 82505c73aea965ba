import numpy as np
import pytest
from scipy.signal import lfilter

from picosla.agents.statistics import margin


@pytest.mark.parametrize(("count", "memory"), [(5, 0), (200, 0), (10_000, 0.95)])
def test_an_interval_holds_the_true_mean_19_times_in_20(count, memory):
    samples = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(400, count)))
    assert np.mean([abs(each.mean()) < margin(each) for each in samples]) == pytest.approx(0.95, abs=0.03)


def test_one_sample_has_no_interval():
    assert margin([3.0]) is None
    assert margin([0, 5.0, 0], [0, 1, 0]) is None
