import gymnasium
import numpy as np
import pytest

from picosla.agents.arbiter import ARBITRATIONS, Agent, Module, Rule, Sequence, Step, Veto
from picosla.errors import InputError


class Corridor(gymnasium.Env):
    """Places 0 to 9. The actions are left, stay and right, and each is recorded with its place."""

    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, mask=None):
        self.taken, self.info = [], {} if mask is None else {"action_mask": np.array(mask, np.int8)}

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, self.info

    def step(self, action):
        self.taken.append((self.place, action))
        self.place = min(9, max(0, self.place + action - 1))
        return self.place, self.place, False, len(self.taken) % 50 == 0, self.info


RIGHT = Module("right", lambda place: place, lambda place, info: place)
LEFT = Module("left", lambda place: place, lambda place, info: -place, until=lambda place: place == 2)


def trained(*behaviours, modules=(RIGHT,), **options):
    agent, env = Agent(modules, behaviours=behaviours, **options), Corridor()
    agent.learn(env, 4000)
    return agent, env


@pytest.mark.parametrize("method", ARBITRATIONS)
def test_a_veto_holds_against_exploring_and_rules(method):
    wall = Veto("wall", [2], when=lambda place: place >= 5)
    agent, env = trained(Rule("push", 2, when=lambda place: place == 5), wall, arbitration=method, exploration=1)
    assert max(env.taken) == (5, 1)
    assert agent.explain(5).vetoed == {2: "wall"}


def test_an_action_mask_holds_and_is_remembered():
    agent, env = Agent([Module("cost", lambda place: 0, lambda place, info: -1)]), Corridor([0, 1, 1])
    agent.learn(env, 500)
    assert {action for _, action in env.taken} == {1, 2}
    assert agent.act(0) != 0


def test_vetoing_everything_stops_before_the_step():
    env = Corridor()
    with pytest.raises(InputError, match="no action is left by all"):
        Agent([RIGHT], behaviours=[Veto("all", lambda place: range(3))]).learn(env, 10)
    assert not env.taken


def test_a_rule_acts_when_its_precondition_holds_and_the_rest_is_learned():
    agent, env = trained(Rule("back", lambda place: 0, when=lambda place: place == 7))
    assert {action for place, action in env.taken if place == 7} == {0}
    assert agent.explain(7).winner == "back"
    assert [agent.act(place) for place in range(6)] == [2] * 6


def test_a_sequence_runs_in_order_and_hands_over_to_a_module():
    trip = Sequence(
        "trip", [1, Step(2, until=lambda p: p == 4), Step("left", until=lambda p: p == 2)], when=lambda p: p == 0
    )
    agent, _ = trained(trip, modules=(RIGHT, LEFT))
    env = Corridor()
    agent.evaluate(env, 8)
    assert [action for _, action in env.taken] == [1, 2, 2, 2, 2, 0, 0, 2]


def test_success_ends_a_sequence_and_explaining_does_not_move_it():
    agent, _ = trained(Sequence("dance", [1, 0, 0], when=lambda place: place == 2, until=lambda place: place == 5))
    assert [agent.explain(2).action for _ in range(2)] == [1, 1]
    assert [agent.act(2), agent.act(3), agent.explain(3).winner] == [1, 0, "dance"]
    agent.act(5)
    assert agent.explain(3).winner != "dance"


def test_a_module_is_silent_unless_its_precondition_holds():
    shy = Module("shy", lambda place: place, lambda place, info: -10 * place, when=lambda place: place > 6)
    agent, _ = trained(modules=(RIGHT, shy), arbitration="gm-q")
    assert (agent.act(3), agent.explain(3).wanted["shy"], agent.act(7)) == (2, None, 0)


def test_a_module_looks_no_further_than_its_success():
    goal = Module("goal", lambda place: place, lambda place, info: place == 3, until=lambda place: place == 3)
    agent, _ = trained(modules=[goal], arbitration="gm-q", discount=0.5, exploration=1)
    assert [agent.explain(place).preferences["goal"][2] for place in range(3)] == pytest.approx([0.25, 0.5, 1])


@pytest.mark.parametrize(
    "behaviour", [Rule("r", 3), Veto("r", [-1]), Sequence("r", ["nobody"]), Rule("r", lambda p: 0.5)]
)
def test_an_action_that_does_not_exist_is_refused(behaviour):
    with pytest.raises(InputError, match=r"^r (names|hands)"):
        trained(behaviour)
