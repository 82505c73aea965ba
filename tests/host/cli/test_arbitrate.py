import itertools
import json
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from picosla.agents.arbiter import BunnyWorld
from picosla.agents.arbiter.description import EXAMPLES, open_agent
from picosla.cli import main

BUNNY = EXAMPLES["bunny"].read_text()


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def arbitrate(text, *options):
    Path("agent.toml").write_text(text)
    result = CliRunner().invoke(main, ["arbitrate", "agent.toml", *options])
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result


def test_it_trains_plots_saves_and_reuses():
    first = json.loads(arbitrate(BUNNY, "--steps", "30000", "-o", "a.npz", "--save-modules", "m", "--json").stdout)
    assert first["score"] > 0.47
    assert (first["output"], first["figure"], first["modules"]) == ("a.npz", "a.png", "m")
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert "a.npz exists" in arbitrate(BUNNY, "-o", "a.npz").stderr

    Path("agent.png").write_text("mine")
    resumed = json.loads(arbitrate(BUNNY, "--resume", "a.npz", "--steps", "1", "--json").stdout)
    assert resumed["states"]["food"] == first["states"]["food"]
    assert (resumed["figure"], Path("agent.png").read_text()) == ("agent-2.png", "mine")
    assert arbitrate(BUNNY + 'load = "m/wolf.npz"\nfrozen = true', "--check").exit_code == 0


def test_the_veto_keeps_full_power_off_the_pins_of_a_hot_plant():
    with open_agent("heater") as described:
        board = described.env.unwrapped
        seen, probe = [], board.prober.raw_inputs

        def watch(actions):
            seen.append((board.simulate.temperature >= 5, actions[0]))
            return probe(actions)

        board.prober.raw_inputs = watch
        described.agent.learn(described.env, 3000)
    assert {(True, 2), (False, 3)} <= set(seen)
    assert (True, 3) not in seen
    assert described.agent.states == {"output": 8, "heat": 8, "wear": 4}


def test_behaviours_and_logic_in_a_file():
    Path("agent.toml").write_text(
        BUNNY
        + """
        [[Rule]]
        name = "flee"
        action = "where(Wolf > bunny, 2, 3)"
        when = "0 < bunny < 3 and not phase or bunny == 24"
        [[sequence]]
        name = "hop"
        when = "bunny == 12"
        steps = [1, { do = "Food", until = "bunny == 0" }]
        """
    )
    with open_agent("agent.toml") as described:
        agent, obs = described.agent, described.env.reset(seed=0)[0]
        agent.learn(described.env, 100)
    cases = [(1, 0), (1, 1), (3, 0), (24, 1), (12, 0)]
    whys = [agent.explain(obs | {"bunny": bunny, "wolf": 9, "phase": phase}) for bunny, phase in cases]
    ruled = [(why.winner, why.action) if why.winner in ("flee", "hop") else None for why in whys]
    assert ruled == [("flee", 2), None, None, ("flee", 3), ("hop", 1)]
    agent.act(obs | {"bunny": 12})
    handed_over = agent.explain(obs | {"bunny": 13, "food": 20})
    assert (handed_over.winner, handed_over.action in range(4)) == ("hop", True)


def per_episode(environment, reward, module):
    text = f"environment = '{environment}'\nsteps = 8e3\nreward = '{reward}'\n[[module]]\nname = 'it'\n{module}"
    return json.loads(arbitrate(text, "--json").stdout)["per_episode"]["it"]


def test_a_vector_of_rewards():
    pytest.importorskip("mo_gymnasium")
    assert per_episode("deep-sea-treasure", "reward_1", "state = ['state_0', 'state_1']\nreward = 'reward_1'") == -1


def test_continuous_observations():
    module = "state = ['state_2', 'state_3']\nreward = 1\ntile_width = [0.1, 0.5]"
    assert per_episode("CartPole-v1", "reward", module) > 50


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('state = ["bunny", "food"]', 'stat = ["bunny"]', "module[1].stat is not known; did you mean state?"),
        ('"phase"', '"fase"', "module[2].state cannot be used: the formula uses 'fase', but here it has only"),
        ('"phase"', "3", "module[2].state must be a list of names"),
        ("where(fed, 1, -0.1)", "bunny.real", "module[1].reward cannot be used"),
        ("where(fed, 1, -0.1)", "1 / fed", "module[1].reward is inf where fed = 0"),
        ('name = "wolf"', 'name = "food"', "'food' is taken"),
        ('name = "wolf"', 'name = "wolf"\ntile_width = [1, 2]', "module[2].tile_width must be one number, or"),
        ('name = "wolf"', 'name = "wolf"\nload = "no.npz"', "module[2].load cannot be used: there is no file"),
        ('"bunny"\nsteps', '"buny"\nsteps', "environment cannot be used: there is no environment 'buny'"),
        ("1_000_000", "0.5", "steps must be a whole number"),
        ("steps", 'arbitration = "sarsa"\nsteps', "use gm-sarsa"),
        (
            "steps",
            'veto = [{name = "v", actions = [4]}]\nsteps',
            "veto[1].actions cannot be used: v names the action 4",
        ),
        ("steps", 'sequence = [{name = "s", steps = [[]]}]\nsteps', "sequence[1].steps cannot be used"),
    ],
)
def test_a_mistake_names_its_key_and_writes_nothing(old, new, message):
    result = arbitrate(BUNNY.replace(old, new))
    assert result.exit_code == 1
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["agent.toml"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_what_was_learned_survives_being_stopped(stop, monkeypatch):
    calls, step = itertools.count(), BunnyWorld.step

    def interrupted(world, action):
        if next(calls) == 2000:
            signal.getsignal(stop)(stop, None)
        return step(world, action)

    monkeypatch.setattr(BunnyWorld, "step", interrupted)
    assert arbitrate(BUNNY, "--steps", "5000", "-o", "a.npz").exit_code == 130
    with open_agent("agent.toml") as described:
        described.agent.restore("a.npz")
    assert 1800 < described.agent.steps < 2000
