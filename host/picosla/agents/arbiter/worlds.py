"""Two grid worlds with food and a hunter. Both go on for ever, and have small named integers as observations."""

import random
from typing import Any

import gymnasium
from gymnasium import spaces

from picosla.errors import InputError

_SLIP = 0.1
_STRAIGHT = ((0, 1), (0, -1), (-1, 0), (1, 0))
_DIAGONAL = ((-1, 1), (1, 1), (-1, -1), (1, -1))

Outcome = tuple[dict[str, int], float, bool, bool, dict[str, Any]]


class _Hunt(gymnasium.Env[dict[str, int], int]):
    """A cell is x · size + y. `phase` is 1 when the hunter will move in the coming step."""

    def __init__(self, size: int, names: list[str], moves: tuple[tuple[int, int], ...]) -> None:
        if not isinstance(size, int) or not 2 <= size <= 32:
            raise InputError(f"size must be a whole number from 2 to 32, not {size!r}")
        self._size, self._cells, self._names = size, size * size, names
        self.action_space: Any = spaces.Discrete(len(moves))
        self.observation_space: Any = spaces.Dict(
            [*((name, spaces.Discrete(self._cells)) for name in names), ("phase", spaces.Discrete(2))]
        )
        line = [0, *range(size), size - 1]  # a wall stops a move
        self._moves = [
            [line[x + dx + 1] * size + line[y + dy + 1] for dx, dy in moves] for x in range(size) for y in range(size)
        ]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, int], dict[str, Any]]:
        super().reset(seed=seed)
        self._draw = random.Random(int(self.np_random.integers(1 << 62))).random  # numpy is slow for single draws
        self._now = {name: self._anywhere() for name in self._names} | {"phase": 0}
        return self._now.copy(), {}

    def _anywhere(self) -> int:
        return int(self._draw() * self._cells)

    def _move(self, cell: int, action: int) -> int:
        moves = self._moves[cell]
        return moves[int(self._draw() * len(moves)) if self._draw() < _SLIP else action]

    def _toward(self, hunter: int, prey: int) -> tuple[int, int]:
        """What a step in x, and a step in y, add to the hunter's cell."""
        (x, y), (prey_x, prey_y) = divmod(hunter, self._size), divmod(prey, self._size)
        return ((prey_x > x) - (prey_x < x)) * self._size, (prey_y > y) - (prey_y < y)


class BunnyWorld(_Hunt):
    """Simpkins' bunny, wolf and food. The reward is 0 when `caught`, 1 when `fed`, and otherwise 0.5."""

    def __init__(self, size: int = 5) -> None:
        super().__init__(size, ["bunny", "wolf", "food"], _STRAIGHT)

    def step(self, action: int) -> Outcome:
        now = self._now
        bunny = now["bunny"] = self._move(now["bunny"], action)
        if now["phase"]:
            across, along = self._toward(now["wolf"], bunny)
            now["wolf"] += across or along
        now["phase"] ^= 1
        caught = bunny == now["wolf"]
        fed = not caught and bunny == now["food"]
        if caught or fed:
            now["bunny" if caught else "food"] = self._anywhere()
        return now.copy(), 0.5 + 0.5 * (fed - caught), False, False, {"fed": fed, "caught": caught}


class FoodAndPredator(_Hunt):
    """Sprague and Ballard's grid, with eight moves. Each food eaten (`ate_1` …) gives 1, and not being `caught` 0.5."""

    def __init__(self, size: int = 5, foods: int = 3) -> None:
        if not isinstance(foods, int) or not 1 <= foods <= 60:
            raise InputError(f"foods must be a whole number from 1 to 60, not {foods!r}")
        self._foods = {f"food_{number}": f"ate_{number}" for number in range(1, foods + 1)}
        super().__init__(size, ["agent", "predator", *self._foods], _STRAIGHT + _DIAGONAL)

    def step(self, action: int) -> Outcome:
        now = self._now
        agent = now["agent"] = self._move(now["agent"], action)
        if now["phase"]:
            now["predator"] += sum(self._toward(now["predator"], agent))
        now["phase"] ^= 1
        info = {"caught": agent == now["predator"]}
        reward = 0.0 if info["caught"] else 0.5
        for food, ate in self._foods.items():
            info[ate] = agent == now[food]
            if info[ate]:
                now[food], reward = self._anywhere(), reward + 1
        return now.copy(), reward, False, False, info
