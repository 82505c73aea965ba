"""The file of cases that ships with picosla. scripts/benchmarks/make_starter.py makes it."""

import functools
from pathlib import Path

import numpy as np

from picosla.agents.advisor.cases import Metric
from picosla.agents.advisor.experience import Experience
from picosla.agents.advisor.features import FEATURES
from picosla.agents.advisor.methods import revision_of
from picosla.errors import PicoslaError
from picosla.files import replacing

STARTER_PATH = Path(__file__).with_name("starter.npz")
STARTER_FORMAT = 3

_STEPS = 32  # its features and costs are whole multiples of 1/32


@functools.cache
def read_starter() -> Experience:
    with np.load(STARTER_PATH, allow_pickle=False) as stored:
        if stored["format"] != STARTER_FORMAT or tuple(stored["feature_names"]) != FEATURES:
            raise PicoslaError(f"{STARTER_PATH} is not of this picosla; regenerate it with make_starter.py")
        variance, quirk, error, radius, slope, offset, widening = stored["constants"].tolist()
        features, costs = stored["features"].T / _STEPS, stored["costs"].T / _STEPS
        families, methods = stored["families"].tolist(), tuple(stored["methods"].tolist())
        # Once a scheme has been revised, its old costs say nothing about it.
        costs[:, stored["revisions"] != list(map(revision_of, methods))] = np.nan
        return Experience(
            names=[families[family] for family in stored["family"].tolist()],
            features=features,
            methods=methods,
            costs=costs,
            errors=np.full(costs.shape, error),
            metric=Metric(stored["scales"], variance, quirk),
            radius=radius,
            calibration=(slope, offset),
            widening=widening,
        )


def write_starter(starter: Experience, path: Path = STARTER_PATH) -> None:
    families, family = np.unique(np.array(starter.names), return_inverse=True)
    metric = starter.metric
    constants = [metric.variance, metric.quirk, starter.errors.mean(), starter.radius]
    with replacing(path) as draft:
        np.savez_compressed(
            draft,
            format=STARTER_FORMAT,
            feature_names=FEATURES,
            methods=starter.methods,
            revisions=list(map(revision_of, starter.methods)),
            families=families,
            family=family.astype(np.uint8),
            features=np.rint(_STEPS * starter.features.T).astype(np.int16, order="C"),
            costs=np.rint(_STEPS * starter.costs.T).astype(np.int16, order="C"),
            scales=metric.scales,
            constants=[*constants, *starter.calibration, starter.widening],
        )
