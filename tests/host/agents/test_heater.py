import numpy as np
import pytest

from picosla.agents.heater import POWERS, best_mean_output, heater_model, heater_world


def test_what_the_pins_show_follows_the_exact_model():
    chances, output = heater_model()
    counts = np.zeros(chances.shape)
    with heater_world(episode_length=0) as env:
        (_, temperature), _ = env.reset(seed=1)
        for action in np.random.default_rng(0).integers(POWERS, size=6000).tolist():
            (_, after), reward, *_ = env.step(action)
            assert reward == pytest.approx(output[temperature, action])
            counts[temperature, action, after] += 1
            temperature = after
    expected = chances * counts.sum(axis=2, keepdims=True)
    assert not counts[chances == 0].any()
    assert (np.abs(counts - expected) <= 4 * np.sqrt(expected) + 1).all()


def test_the_action_best_now_is_wrong_later():
    chances, output = heater_model()
    steady = [np.linalg.matrix_power(chances[:, action], 500)[0] @ output[:, action] for action in range(POWERS)]
    assert best_mean_output(1) == pytest.approx(1)
    assert steady[-1] < 0.5 * best_mean_output(200)
    assert max(steady) < 0.9 * best_mean_output(200)
