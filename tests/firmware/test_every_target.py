"""One kernel, three machines: the same seed gives the same actions."""

import numpy as np
import pytest

import picosla
from picosla.runs.log import Records
from picosla.runs.offline import OfflineEngine
from picosla.runs.options import resolve
from picosla.runs.timing import top_rate
from picosla_fw.schemes import SCHEMES


def options_for(scheme, actions, **more):
    rng = np.random.default_rng(actions)
    # The largest adaptive run has room for one bank.
    banks = 1 if (scheme, actions) == ("adaptive", 32768) else 2
    switching = {"switch_every": 250} if banks > 1 else {}
    table = rng.random((banks, actions))
    return {"table": table, "scheme": scheme, "iterations": 600, "seed": actions, "noise_bits": 4, **switching, **more}


def compiled_records(options):
    settings = resolve(paced=False, **options)
    engine = OfflineEngine(settings, compiled=True)
    engine.begin(settings.seed)
    engine.step(settings.iterations)
    width = 1 << engine.layout.width
    return Records.decode(engine.region("ring")[: settings.iterations * width], width), engine.best()


def assert_same_everywhere(chip, options):
    emulated = picosla.run(port="emulator", **options)
    real = picosla.run(port=chip, rate=top_rate(resolve(**options)), **options)
    compiled, compiled_best = compiled_records(options)
    for other in (real, compiled):
        assert other.actions.tolist() == emulated.actions.tolist()
        assert other.penalties.tolist() == emulated.penalties.tolist()
    assert real.best_action == compiled_best == emulated.best_action
    assert real.summary["missed_ticks"] == 0


@pytest.mark.parametrize("actions", [2, 5, 128, 1000])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_small_runs(chip, scheme, actions):
    assert_same_everywhere(chip, options_for(scheme, actions))


def test_largest_smallest_and_largest_again(chip):
    for actions in (32768, 2, 32768):
        assert_same_everywhere(chip, options_for("lrp", actions))


def test_options_of_the_addie(chip):
    options = {"addie_bits": 16, "addie_clocks": 50_000, "addie_noise": True, "alpha": 0.123457, "beta": 0.3}
    assert_same_everywhere(chip, options_for("lrp", 77, exclude="1,9-30", **options))


@pytest.mark.parametrize("mark", [1 << 16, 1 << 30, 1 << 32])
def test_counters_pass_their_marks(board, mark):
    options = options_for("lrp", 200, rate=40_000)
    run = picosla.run(port=board, first_iteration=mark - 300, **options)
    assert run.iterations.tolist() == list(range(mark - 300, mark + 300))
    assert run.actions.tolist() == picosla.run(port="emulator", **options).actions.tolist()
