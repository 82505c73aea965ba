"""RALPH's world: a grid with walls, food and pursuers, known only by smell and sight."""

import numbers
import random
from typing import Any, ClassVar

import gymnasium
import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError

Place = tuple[int, int]

MOVE, LEFT, RIGHT, MUNCH = range(4)
MEAL, BITE, WASTED = 1.0, -1.0, -0.1  # walking into a wall, and munching nothing, are wasted

_HEADINGS = ((0, 1), (1, 0), (0, -1), (-1, 0))  # clockwise
_SIDES = ("ahead", "right", "behind", "left")
_SMELLS = ("none", "faint", "strong")
_SIGHT = 3
_PURSUIT = 0.3  # the chance in each step that a pursuer comes closer
_WALLS = 0.08  # of the squares


class RalphWorld(gymnasium.Env[NDArray[np.int64], Any]):
    """Each episode has a new map. Eaten food, and a pursuer that has bitten, reappear somewhere else."""

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012
    action_names = ("move", "turn left", "turn right", "munch")
    value_names: ClassVar[dict[str, tuple[str, ...]]] = {
        "at_food": ("no", "yes"),
        "food_smell": _SMELLS,
        "food_side": _SIDES,
        "pursuer_smell": _SMELLS,
        "pursuer_side": _SIDES,
        "sees": ("nothing", "wall", "food", "pursuer"),
        "distance": ("1", "2", "3 or more"),
    }
    observed = tuple(value_names)

    def __init__(
        self, size: int = 8, food: int = 3, pursuers: int = 1, episode_length: int = 200, render_mode: str | None = None
    ) -> None:
        if not all(isinstance(n, numbers.Integral) and n >= 0 for n in (size, food, pursuers, episode_length)):
            raise InputError("size, food, pursuers and episode_length must be whole numbers")
        if not 3 <= size <= 100 or not food or food + pursuers > size * size // 2:
            raise InputError("size must be from 3 to 100, with some food, and with half of the squares left empty")
        self.size, self.episode_length, self.render_mode = size, episode_length, render_mode
        self._counts = food, pursuers
        self.action_space = gymnasium.spaces.Discrete(len(self.action_names))
        self.observation_space = gymnasium.spaces.MultiDiscrete([len(names) for names in self.value_names.values()])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[NDArray[np.int64], dict[str, Any]]:
        super().reset(seed=seed)
        self._chance = random.Random(int(self.np_random.integers(1 << 62)))
        self.floor = {(x, y) for x in range(self.size) for y in range(self.size)}
        inner = [(x, y) for x in range(1, self.size - 1, 2) for y in range(1, self.size - 1, 2)]  # so none is shut in
        self.floor -= set(self._chance.sample(inner, min(len(inner), int(_WALLS * self.size**2))))
        self._squares = sorted(self.floor)
        self.place, *others = self._chance.sample(self._squares, 1 + sum(self._counts))
        self.food, self.pursuers = others[: self._counts[0]], others[self._counts[0] :]
        self.heading, self._steps = self._chance.randrange(4), 0
        return self._sense(), {}

    def step(self, action: int) -> tuple[NDArray[np.int64], float, bool, bool, dict[str, Any]]:
        reward = 0.0
        if action == MOVE and self._ahead(1) in self.floor:
            self.place = self._ahead(1)
        elif action in (LEFT, RIGHT):
            self.heading = (self.heading + (1 if action == RIGHT else -1)) % 4
        elif action == MUNCH and self.place in self.food:
            self.food[self.food.index(self.place)], reward = self._elsewhere(), MEAL
        elif action in (MOVE, MUNCH):
            reward = WASTED
        else:
            raise InputError(f"an action is a whole number from 0 to 3, not {action!r}")
        for index, (x, y) in enumerate(self.pursuers):
            if (x, y) != self.place and self._chance.random() < _PURSUIT:
                steps = [(x + dx, y + dy) for dx, dy in _HEADINGS if (x + dx, y + dy) in self.floor]
                self.pursuers[index] = min(steps, key=lambda step: self._distance(step) + self._chance.random())
            if self.pursuers[index] == self.place:
                self.pursuers[index], reward = self._elsewhere(), BITE
        self._steps += 1
        return self._sense(), reward, False, 0 < self.episode_length <= self._steps, {}

    def render(self) -> Any:
        marks = dict.fromkeys(self.floor, ".") | dict.fromkeys(self.food, "*") | dict.fromkeys(self.pursuers, "X")
        marks[self.place] = "^>v<"[self.heading]
        rows = range(self.size, -2, -1)
        return "\n".join(" ".join(marks.get((x, y), "#") for x in range(-1, self.size + 1)) for y in rows)

    def _sense(self) -> NDArray[np.int64]:
        seen, distance = 0, _SIGHT
        for reach in range(_SIGHT, 0, -1):
            square = self._ahead(reach)
            thing = 3 if square in self.pursuers else 2 if square in self.food else int(square not in self.floor)
            if thing:
                seen, distance = thing, reach
        senses = [self.place in self.food, *self._smell(self.food), *self._smell(self.pursuers), seen, distance - 1]
        return np.array(senses, np.int64)

    def _smell(self, sources: list[Place]) -> tuple[int, int]:
        """How strong the nearest source is, and from which side it comes."""
        if not sources:
            return 0, 0
        nearest = min(sources, key=self._distance)
        x, y = nearest[0] - self.place[0], nearest[1] - self.place[1]
        along = [x * dx + y * dy for dx, dy in _HEADINGS[self.heading :] + _HEADINGS[: self.heading]]
        return (self._distance(nearest) <= 1) + (self._distance(nearest) <= 3), along.index(max(along))

    def _ahead(self, reach: int) -> Place:
        dx, dy = _HEADINGS[self.heading]
        return self.place[0] + reach * dx, self.place[1] + reach * dy

    def _distance(self, square: Place) -> int:
        return abs(square[0] - self.place[0]) + abs(square[1] - self.place[1])

    def _elsewhere(self) -> Place:
        taken = {self.place, *self.food, *self.pursuers}
        while (square := self._chance.choice(self._squares)) in taken:
            pass
        return square
