"""One kernel, three machines: the same seed gives the same actions."""

import numpy as np
import pytest

import picosla
from picosla.runs.offline import OfflineEngine
from picosla.runs.options import resolve
from picosla.runs.records import RecordFormat
from picosla.runs.simulation import simulated_wiring
from picosla.runs.timing import shortest_period, top_rate
from picosla.schemes import KERNEL_SCHEMES


def options_for(scheme, actions, banks=2, **more):
    rng = np.random.default_rng(actions)
    table = rng.random((banks, actions))
    return {
        "table": table,
        "scheme": scheme,
        "iterations": 600,
        "seed": actions,
        "noise_bits": 4,
        "switch_every": 250 if banks > 1 else None,
        **more,
    }


def compiled_records(options):
    settings = resolve(paced=False, **options)
    engine = OfflineEngine(settings, compiled=True)
    engine.begin(settings.seed)
    engine.step(settings.iterations)
    width = 1 << engine.layout.width
    records = RecordFormat(settings, {"record_bytes": width}).decode(
        engine.region("ring")[: settings.iterations * width]
    )
    return records, engine.best()


def assert_same_everywhere(chip, options):
    emulated = picosla.run(port="emulator", **options)
    real = picosla.run(port=chip, rate=top_rate(resolve(**options)), **options)
    compiled, compiled_best = compiled_records(options)
    for other in (real, compiled):
        assert other.actions.tolist() == emulated.actions.tolist()
        assert other.penalties.tolist() == emulated.penalties.tolist()
    assert real.best_action == compiled_best == emulated.best_action
    assert real.summary["missed_ticks"] == 0


@pytest.mark.parametrize(
    "actions", [pytest.param(2, marks=pytest.mark.thorough), 5, pytest.param(128, marks=pytest.mark.thorough), 1000]
)
@pytest.mark.parametrize("scheme", KERNEL_SCHEMES)
def test_small_runs(chip, scheme, actions):
    assert_same_everywhere(chip, options_for(scheme, actions))


def test_largest_smallest_and_largest_again(chip):
    for scheme, actions, banks in (("lrp", 32768, 1), ("lri", 2, 2), ("adaptive", 32768, 2)):
        assert_same_everywhere(chip, options_for(scheme, actions, banks))


def test_adaptive_with_readings_restarts_without_missing_a_tick(image):
    options = {"plant": "adc", "simulate": "neville", "switch_every": 150, "iterations": 600, "seed": 1, "settle": 3}
    options["scheme"] = "adaptive"
    options["rate"] = 1e7 / shortest_period(resolve(**options), 30)
    real, emulated = (picosla.run(port=port, image=image, **options) for port in ("chip", "emulator"))
    assert real.actions.tolist() == emulated.actions.tolist()
    assert real.summary["missed_ticks"] == 0
    assert real.table_penalties[-50:].mean() < 0.15


def test_track_reads_the_adc_and_a_whole_arena_is_there_afterwards(chip):
    options = {"plant": "adc", "simulate": "neville", "rate": 300, "iterations": 80, "seed": 1}
    disconnect = chip.wire(simulated_wiring(resolve(**options)))
    real, emulated = (picosla.run(port=port, **options) for port in (chip, "emulator"))
    disconnect()
    assert (real.summary["scheme"], real.actions.tolist()) == ("track", emulated.actions.tolist())
    assert (real.readings.tolist(), real.best_action) == (emulated.readings.tolist(), emulated.best_action)
    assert real.best_action in (99, 107)  # the two best, which differ by less than the noise
    assert picosla.run("needle", port=chip, iterations=5).summary["ending"] == "finished"


def test_options_of_the_addie(chip):
    options = {"addie_bits": 16, "addie_clocks": 50_000, "addie_noise": True, "alpha": 0.123457, "beta": 0.3}
    assert_same_everywhere(chip, options_for("lrp", 77, exclude="1,9-30", **options))


@pytest.mark.parametrize(
    "mark",
    [pytest.param(1 << 16, marks=pytest.mark.thorough), pytest.param(1 << 30, marks=pytest.mark.thorough), 1 << 32],
)
def test_counters_pass_their_marks(board, mark):
    options = options_for("lrp", 200, rate=40_000)
    run = picosla.run(port=board, first_iteration=mark - 300, **options)
    assert run.iterations.tolist() == list(range(mark - 300, mark + 300))
    assert run.actions.tolist() == picosla.run(port="emulator", **options).actions.tolist()
