"""Exclusions and priors, for every scheme."""

import numpy as np
import pytest

import picosla
from picosla.schemes import KERNEL_SCHEMES


@pytest.mark.parametrize("scheme", KERNEL_SCHEMES)
@pytest.mark.parametrize("seed", range(6))
def test_an_excluded_action_is_never_taken_though_it_is_the_best(scheme, seed):
    rng = np.random.default_rng(seed)
    actions = int(rng.integers(3, 3000 if seed % 2 else 40))
    allowed = rng.permutation(actions)[: rng.integers(1, max(2, actions // [1, 2, 50][seed % 3]))]
    table = np.zeros((2, actions))
    table[:, allowed] = rng.uniform(0.3, 1, (2, len(allowed)))
    excluded = np.flatnonzero(table[0] == 0).tolist()
    options = {
        "exclude": excluded,
        "safe_action": allowed[0],
        "switch_every": 700,
        "prior": table[0] if seed > 2 else None,
    }
    run = picosla.run(table, scheme=scheme, iterations=3000, seed=seed, port="emulator", **options)
    assert {run.best_action, *run.actions.tolist()} <= set(allowed.tolist())


def test_the_allowed_actions_start_equally_likely():
    options = {"scheme": "lri", "alpha": 1, "exclude": "1-8,11", "iterations": 20_000}
    run = picosla.run(np.zeros(13), seed=0, port="emulator", **options)
    assert np.bincount(run.actions)[[0, 9, 10, 12]] == pytest.approx([5000] * 4, rel=0.05)


@pytest.mark.parametrize("scheme", KERNEL_SCHEMES)
def test_an_earlier_run_is_a_useful_prior(scheme, tmp_path):
    picosla.run("neville", seed=1, port="emulator", output=tmp_path / "earlier.sla")
    cold, warm = (
        picosla.sweep("neville", scheme=scheme, iterations=200, runs=50, seed=0, prior=prior)[0].mean_regret
        for prior in (None, tmp_path / "earlier.sla")
    )
    assert warm < 0.6 * cold
