"""Runs from the emulator, and damaged copies of them, for the tests of plots and exports."""

import dataclasses
import functools

import numpy as np

import picosla


def emulate(table, iterations, **options):
    return picosla.run(table, scheme="lrp", iterations=iterations, seed=1, port="emulator", **options)


@functools.cache
def neville(iterations=2000, **options):
    return emulate("neville", iterations, **options)


def without(run, first, end):
    """The run with the records of iterations `first` to `end` - 1 lost."""
    kept = (run.iterations < first) | (run.iterations >= end)
    records = {name: getattr(run, name) for name in ("actions", "penalties", "iterations", "readings")}
    return dataclasses.replace(run, **{name: part[kept] for name, part in records.items() if part is not None})


def as_real_plant(run, *, readings):
    volts = np.linspace(-1, 3.3, run.action_count, dtype=np.float32)[run.actions]
    return dataclasses.replace(run, table=None, readings=volts if readings else None)
