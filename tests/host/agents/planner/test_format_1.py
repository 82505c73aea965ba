"""Files that the first release wrote. They are never written again."""

from pathlib import Path

import pytest

from picosla.agents.environments import open_environment
from picosla.agents.planner import Planner, Theory

STORED = Path(__file__).parent / "format_1"


def test_a_theory():
    theory = Theory.load(STORED / "theory.json")
    assert [rule.matches["trip"] for rule in theory.rules] == [207, 96, 128]
    assert "If mode is not off and heat ≥ 60, then y is " in str(theory)
    assert theory.predict({"mode": "off", "heat": 70, "fan": 0})["trip"] == pytest.approx(0.4787, abs=1e-4)


def test_a_planner_of_episodes():
    planner = Planner.load(STORED / "lake.json", open_environment("FrozenLake-v1", is_slippery=False))
    assert planner.expected_utilities(14) == pytest.approx([0.9801, 0.99, 1, 0.9801], abs=1e-4)


def test_a_planner_of_a_board_with_a_goal_and_a_mask():
    with open_environment("heater", exclude=[1]) as env:
        planner = Planner.load(STORED / "heater.json", env)
    assert (planner.steps, planner.options.goal) == (150, "output - 0.1 * temperature")
    assert planner.expected_utilities([2, 5]) == pytest.approx([12.104, 7.517, 10.430, 11.448], abs=0.01)
