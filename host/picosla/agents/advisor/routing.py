"""Whom to ask: fuzzy min-max boxes over the features, whose classes are peers and may overlap."""

from collections.abc import Mapping, Sequence

import numpy as np

from picosla.agents.advisor.cells import Cells
from picosla.agents.advisor.features import FEATURES
from picosla.agents.advisor.starter import read_starter
from picosla.tables.table import Floats

_THETA, _GAMMA = 0.3, 4.0
_FAMILIAR = 0.9  # a problem with a lower membership than this is sent to all peers


class Router:
    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}  # by name, in the order of the classes
        self._boxes = Cells(len(FEATURES), 0, theta=_THETA, gamma=_GAMMA)
        known = read_starter().features
        self._span, self._usual = np.ptp(known, axis=0), np.median(known, axis=0)

    def learn(self, exemplars: Sequence[tuple[Floats, Mapping[str, str]]]) -> None:
        """An exemplar is a problem, with the names and addresses of the peers that answered it well."""
        before = len(self._addresses)
        for _, peers in exemplars:
            self._addresses.update(peers)
        self._boxes.renumber(np.arange(before), len(self._addresses))
        flags = np.array([[name in peers for name in self._addresses] for _, peers in exemplars])
        self._boxes.learn(self._points([features for features, _ in exemplars]), flags)

    def route(self, features: Floats) -> dict[str, str]:
        """Addresses by name, or none if the problem is unlike every exemplar."""
        point = self._points([features])
        if not self._addresses or self._boxes.memberships(point).max() < _FAMILIAR:
            return {}
        flags = self._boxes.classify(point)[0]
        return {name: address for (name, address), flag in zip(self._addresses.items(), flags, strict=True) if flag}

    def _points(self, features: Sequence[Floats]) -> Floats:
        return np.where(np.isnan(features), self._usual, features) / self._span
