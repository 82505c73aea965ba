"""The scheme `adaptive`, by what it does on plants whose best action is known."""

import numpy as np
import pytest

import picosla
from picosla.runs.offline import OfflineEngine
from picosla.runs.options import resolve
from picosla.tables import Table
from picosla_fw import slots
from picosla_fw.schemes.adaptive import slots as own

NEVILLE = picosla.load_table("neville").penalties[0]


def swept(table, iterations, runs, **options):
    return picosla.sweep(table, scheme="adaptive", iterations=iterations, runs=runs, seed=900_000, **options)[0]


def follow(reading, iterations, *, seed, compiled=True, **size):
    """Drive the kernel with `reading(iteration, action)`, from 0 to 1. Returns the actions and the best."""
    engine = OfflineEngine(resolve(plant="adc", scheme="adaptive", paced=False, **size), compiled=compiled)
    engine.begin(seed)
    engine.arena.words[slots.SOURCE] = slots.FROM_CALLER
    actions = []
    for iteration in range(iterations):
        actions.append(engine.action())
        engine.arena.words[slots.READING] = round(65535 * min(1, max(0, reading(iteration, actions[-1]))))
        engine.step(1)
    return np.array(actions), engine.best()


def test_tables_agree_with_the_functions_that_they_stand_for():
    engine = OfflineEngine(resolve("needle", paced=False), compiled=False)
    engine.begin(0)
    halves = np.frombuffer(engine.region("learned"), "<u2")
    assert halves[own.LOGARITHMS // 2 :][1:256] / 256 == pytest.approx(np.log2(np.arange(1, 256)), abs=0.09)
    assert halves[own.RECIPROCALS // 2 :][1:1024] == pytest.approx(32768 / np.arange(1, 1024), abs=1)


@pytest.mark.parametrize(("iterations", "share", "regret"), [(2000, 0.9, 82), (20_000, 0.99, 106)])
def test_names_the_optimum_of_neville(iterations, share, regret):
    result = swept("neville", iterations, 500)
    assert result.found_best >= share
    assert result.mean_regret < regret


@pytest.mark.parametrize("grid", [None, (16, 8)])
def test_stays_sound_on_shuffled_actions(grid):
    """Flat Thompson sampling has a regret of 386 here."""
    tables = [Table(np.random.default_rng(seed).permutation(NEVILLE), grid) for seed in range(8)]
    assert np.mean([swept(table, 20_000, 10).mean_regret for table in tables]) < 1.5 * 386


def test_finds_a_narrow_hill_beside_a_broad_lower_one():
    x, y = np.indices((16, 16)).reshape(2, -1) / 15
    narrow, broad = np.exp(-((x - 0.2) ** 2 + (y - 0.6) ** 2) / 0.02), np.exp(-((x - 0.7) ** 2 + (y - 0.2) ** 2) / 0.06)
    assert swept(Table(0.975 - 0.95 * np.maximum(narrow, 0.7 * broad), (16, 16)), 2000, 200).mean_regret < 200


def test_stays_on_an_action_that_never_fails():
    """Trying each of the 16 once, as kl-UCB does, costs 5.5."""
    table = np.random.default_rng(0).permutation(np.r_[np.zeros(5), np.linspace(0.1, 0.9, 11)])
    result = swept(table, 4000, 200, keep_actions=True)
    assert result.mean_regret < table.sum()
    assert np.mean(table[np.asarray(result.actions)[:, 1000:]] == 0) > 0.999


@pytest.mark.parametrize("grid", [None, (10, 10)])
def test_settles_a_small_gap_in_a_long_run_and_then_follows_its_move(grid):
    table = Table(0.5 - 0.04 * np.eye(100)[[17, 62]], grid)
    assert swept(table, 3_000_000, 2).mean_regret < 0.008 * 3_000_000
    assert swept(table, 4_000_000, 2, switch_at=3_000_000).found_best == 1


def test_memory_stops_growing_with_the_actions():
    sizes = [
        len(OfflineEngine(resolve(np.zeros(n), paced=False), compiled=False).region("learned")) for n in (4096, 32768)
    ]
    assert sizes[0] == sizes[1] < 53_000


def test_follows_a_jump():
    result = swept("neville", 5000, 200, switch_at=2048)
    assert result.found_best > 0.9
    assert result.mean_regret < 183


@pytest.mark.parametrize("grid", [None, (16, 8)])
def test_notices_a_distant_action_improving(grid):
    before = 0.3 + 0.6 * NEVILLE
    after = np.where(np.arange(128) == 8, 0.05, before)
    assert swept(Table(np.stack([before, after]), grid), 40_000, 100, switch_at=20_000).found_best > 0.85


def test_follows_a_drift():
    """A dip crosses half of 256 actions. Staying put would cost 0.4 an iteration at the end."""
    centres = np.linspace(64, 192, 129)[:, None]
    table = Table(0.8 - 0.7 * np.exp(-(((np.arange(256) - centres) / 30) ** 2)), (256,))
    assert swept(table, 129 * 500, 20, switch_every=500).mean_regret < 0.05 * 129 * 500


def test_a_full_tree_goes_on_finding_better_actions():
    table = np.full(8192, 0.9)
    table[5000] = 0.05
    assert swept(table, 3_000_000, 4).found_best == 1


@pytest.mark.parametrize("size", [{"grid": "16x8"}, {"actions": 128}])
@pytest.mark.parametrize(("low", "span"), [(0, 1), (0.45, 0.1)])
def test_readings_name_the_optimum_in_300_iterations_whatever_their_span(size, low, span):
    rng = np.random.default_rng(0)

    def reading(_, action):
        return low + span * (NEVILLE[action] + 0.05 * rng.standard_normal())

    assert np.mean([follow(reading, 300, seed=seed, **size)[1] == 99 for seed in range(100)]) >= 0.85


def test_a_wild_reading_now_and_then_causes_no_restart():
    rng = np.random.default_rng(0)

    def reading(iteration, action):
        return 1 if iteration % 200 == 199 else 0.2 + 0.5 * NEVILLE[action] + 0.01 * rng.standard_normal()

    actions, _ = follow(reading, 6000, seed=1, grid="16x8")
    assert np.mean(NEVILLE[actions[1000:]] < 0.1) > 0.97


def test_a_right_prior_helps_and_a_wrong_one_is_outgrown():
    assert swept("neville", 300, 200, prior="neville").mean_regret < swept("neville", 300, 200).mean_regret / 2
    assert swept("neville", 5000, 200, prior="neville", bank=1).found_best > 0.9


@pytest.mark.parametrize("seed", range(12))
def test_any_plant_keeps_every_word_in_range(seed):
    """Under CPython a negative or oversized store raises, and numba's 64 bits must give the same actions."""
    rng = np.random.default_rng(seed)
    grid = [(2,), (3, 1), (1, 7, 2), (40, 30), (32, 32, 32), (9000,)][seed % 6]
    levels = rng.choice([0, 1, 0.001, 0.999, 0.5], (4, np.prod(grid)))
    noise = rng.standard_cauchy(2500) * rng.choice([0, 0.001, 0.3])

    def reading(iteration, action):
        return levels[iteration // 700, action] + noise[iteration]

    interpreted, compiled = (follow(reading, 2500, seed=seed, grid=grid, compiled=each) for each in (False, True))
    assert interpreted[0].tolist() == compiled[0].tolist()
    assert 0 <= interpreted[0].min() <= interpreted[0].max() < np.prod(grid)
