import copy
import random

import pytest
from gest_api.vocs import VOCS, ContinuousVariable

from picosla.gest import TrackGenerator


def optimise(generator, evaluate, probes):
    seen = []
    for _ in range(probes):
        (point,) = generator.suggest(1)
        seen.append(point | evaluate(**point))
        generator.ingest(seen[-1:])
    generator.finalize()
    return seen


def test_every_kind_of_variable_is_tuned():
    vocs = VOCS(
        variables={"x": [-5, 5], "gain": {1, 2, 4, 8}, "port": {"a", "b"}, "only": {3}},
        constants={"peak": 1.5},
        objectives={"f": "MAXIMIZE"},
    )
    generator = TrackGenerator(vocs, seed=1)
    optimise(
        generator,
        lambda x, gain, port, only, peak: {"f": 99 - (x - peak) ** 2 - abs(gain - 4) - 5 * (port == "a")},
        200,
    )
    assert generator.best == {"x": pytest.approx(1.5, abs=0.1), "gain": 4, "port": "b", "only": 3, "peak": 1.5}


def test_the_default_comes_first_and_a_constraint_is_kept():
    vocs = VOCS(
        variables={"x": ContinuousVariable(domain=[0, 8], default_value=1)},
        objectives={"f": "MINIMIZE"},
        constraints={"heat": ["LESS_THAN", 10]},
    )
    generator = TrackGenerator(vocs, seed=1)
    seen = optimise(generator, lambda x: {"f": 1 + (x - 7) ** 2, "heat": 2 * x}, 300)
    assert (seen[0]["x"], 4.7 < generator.best["x"] < 5) == (1, True)
    assert sum(point["heat"] >= 10 for point in seen) < 10


def test_results_from_before_it_began_are_a_prior():
    generator = TrackGenerator(VOCS(variables={"x": [0, 1]}, objectives={"f": "MINIMIZE"}), steps=101, seed=1)
    chance = random.Random(0)
    generator.ingest([{"x": chance.random(), "f": 1.0} for _ in range(20)] + [{"x": 0.371, "f": 0.0}])
    assert generator.suggest() == [{"x": 0.37}]


@pytest.mark.parametrize("objectives", [{}, {"f": "EXPLORE"}, {"f": "MINIMIZE", "g": "MAXIMIZE"}])
def test_what_it_cannot_do_is_a_value_error(objectives):
    with pytest.raises(ValueError, match="one objective"):
        TrackGenerator(VOCS(variables={"x": [0, 1]}, objectives=objectives))
    with pytest.raises(ValueError, match="one point at a time"):
        TrackGenerator(VOCS(variables={"x": [0, 1]}, objectives={"f": "MINIMIZE"})).suggest(2)


def test_a_copy_carries_on_alike_and_apart():
    generator = TrackGenerator(VOCS(variables={"x": [0, 1]}, objectives={"f": "MINIMIZE"}))
    optimise(generator, lambda x: {"f": abs(x - 0.3)}, 10)
    twin = copy.deepcopy(generator)
    assert optimise(twin, lambda x: {"f": abs(x - 0.3)}, 20) == optimise(generator, lambda x: {"f": abs(x - 0.3)}, 20)
