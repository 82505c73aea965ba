"""What `plan` and `arbitrate` share: both let an agent learn in an environment."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from picosla.cli.common import notice


def target_of(env: Any) -> str:
    return getattr(env.unwrapped, "target", "host")


INTERVALS = "Each ± is a 95% confidence interval, or ? if there was only one sample."


def with_margin(mean: float | None, margin: float | None) -> str:
    if mean is None:
        return ""
    return f"{mean:.4g} ± " + ("?" if margin is None else f"{float(f'{margin:.2g}'):g}")


@contextmanager
def saving_afterwards(env: Any, agent: Any, save: Callable[[], Sequence[Path]]) -> Iterator[None]:
    """However the steps end, park the plant and then save. An agent stopped before its first step is not saved."""
    from picosla.runs.controls import Controls, parking_on_signals
    from picosla.runs.summary import INTERRUPTED_STATUS

    first_step, controls = agent.steps, Controls()
    controls.request = "park"  # so that SIGTERM and a closed terminal interrupt at once, as Ctrl-C does
    try:
        with parking_on_signals(controls), env:
            yield
    except BaseException as error:
        if agent.steps > first_step and (paths := save()):
            notice(f"Stopped after {agent.steps:,} steps. What was learned is in {', '.join(map(str, paths))}")
        if isinstance(error, KeyboardInterrupt):
            raise click.exceptions.Exit(INTERRUPTED_STATUS) from None
        raise
    save()
