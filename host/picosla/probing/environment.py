"""The board as a Gymnasium environment."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import gymnasium
import numpy as np
from numpy.typing import NDArray

from picosla.errors import InputError
from picosla.files import PathLike
from picosla.plants.files import LEARNING_KEYS, call_with, taking_plant_files
from picosla.plants.inputs import fields_of, read_inputs
from picosla.probing.observations import LARGEST, Bins, Observer, Signal, bin_edges, input_signal
from picosla.probing.prober import VOLTS_PER_COUNT, Prober, Respond, probing
from picosla.readers.documents import Document, read_toml
from picosla.runs.options import TableSource
from picosla.tables.formula import Formula
from picosla.targets.wiring import SUPPLY_VOLTS
from picosla_fw.protocol import LIMIT_BROKEN

Info = dict[str, Any]


class BoardEnv(gymnasium.Env[Any, Any]):
    """Each step latches an action, waits for the plant to settle, and reads the inputs. See docs/environment.md.

    `inputs` maps names to pins; `observe` picks the names that make the observation; `reward` is a formula of
    the names, or a function of `info`. The other options are those of `picosla.probing.probing`.

    An excluded action never reaches the pins: the safe action is latched in its place. `close` parks the plant.
    """

    prober: Prober
    simulate: Any
    episode_length: int | None
    _latched: int

    @taking_plant_files(without=LEARNING_KEYS)
    def __init__(
        self,
        table: TableSource | None = None,
        *,
        inputs: Mapping[str, Any] | None = None,
        observe: str | Iterable[str] | None = None,
        bins: Bins = None,
        reward: str | Callable[[Info], float] | None = None,
        episode_length: int | None = 1000,
        simulate: TableSource | Respond | None = None,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        if not isinstance(episode_length or 0, numbers.Integral) or (episode_length or 0) < 0:
            raise InputError(f"episode_length must be a whole number, or 0 for no end, not {episode_length!r}")
        named = {each.name: each for each in read_inputs(inputs or {})}
        digital = [each.pin for each in named.values() if each.pin is not None and not each.analog]
        analog = [each.pin for each in named.values() if each.pin is not None and each.analog]
        signals = {name: input_signal(each, fields_of((inputs or {})[name]), bins) for name, each in named.items()}
        self.episode_length, self.simulate = episode_length, simulate
        self.prober = probing(table, simulate=simulate, digital=digital, analog=analog, inputs=inputs, **options)
        try:
            self._describe(signals, observe, bins, reward)
        except BaseException:
            self.prober.close()
            raise
        self._steps: int | None = None  # None until the first reset
        self._latched = self.safe_action

    @classmethod
    def from_toml(cls, path: PathLike, **overrides: Any) -> Self:
        """The file's keys are this class's options. Files that it names are looked for beside it."""
        return cls.from_document(read_toml(path), **overrides)

    @classmethod
    def from_document(cls, document: Document, **overrides: Any) -> Self:
        """The same from a section of a larger file."""
        return call_with(document, cls, overrides, without=LEARNING_KEYS)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Reset a simulated plant that has `reset(seed)`, then latch the safe action and read the inputs."""
        super().reset(seed=seed)
        if seed is not None:
            self.prober.reseed(seed)
        if hasattr(self.simulate, "reset"):
            self.simulate.reset(int(self.np_random.integers(1 << 31)) if seed is None else seed)
        self._steps, self._latched = 0, self.safe_action
        info = self._probe(self.safe_action)
        return self._observe(info), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """An episode never terminates. It is truncated at its length, or if the board had parked meanwhile."""
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if not (type(action) is int and 0 <= action < len(self._mask)) and action not in self.action_space:
            raise InputError(f"an action is a whole number from 0 to {len(self._mask) - 1:,}, not {action!r}")
        info = self._probe(int(action))
        reward = float(self._reward(info))
        if not math.isfinite(reward):
            seen = ", ".join(f"{name} = {info[name]:g}" for name in self.signals)
            raise InputError(f"the reward is {reward} where {seen}")
        self._steps += 1
        truncated = info["parked"] or 0 < (self.episode_length or 0) <= self._steps
        return self._observe(info), reward, False, bool(truncated), info

    def action_masks(self) -> NDArray[np.int8]:
        """1 for each allowed action, as `action_space.sample(mask)` takes it."""
        return self._mask.copy()

    def close(self) -> None:
        self.prober.close()

    def _describe(self, named: dict[str, Signal], observe: Any, bins: Bins, reward: Any) -> None:
        prober, settings = self.prober, self.prober.settings
        self.target, self.safe_action = prober.target, settings.safe_action
        self.action_space = gymnasium.spaces.Discrete(settings.actions)
        self._mask = prober.allowed.astype(np.int8)

        # Where each name is in what the board returns, and what turns it into volts.
        places = {pin: (at, 1.0) for at, pin in enumerate(prober.digital)}
        places |= {pin: (at, VOLTS_PER_COUNT) for at, pin in enumerate(prober.analog, len(prober.digital))}
        own_pin = {"gpio": settings.pins.response, "adc": settings.pins.adc}.get(settings.plant)
        self._own = (-1, 1.0) if own_pin is None else places[own_pin]
        if settings.plant in ("table", "gpio"):
            own = {"response": Signal.counting(2, own_pin)}
        else:
            low, high = (0.0, SUPPLY_VOLTS) if settings.plant == "adc" else (-LARGEST, LARGEST)
            edges = bin_edges("reading", bins, settings.range or (0, high if settings.plant == "adc" else 1))
            own = {"reading": Signal(low, high, edges, own_pin)}
        first = len(prober.digital) + len(prober.analog)
        its_own = {name.lower(): (at, 1.0) for at, name in enumerate(prober.input_names, first)}
        if lacking := [name for name, each in named.items() if each.pin is None and name.lower() not in its_own]:
            raise InputError(f"the input {lacking[0]} has no pin, and measure() does not return it")
        unlisted = [name for name in prober.input_names if name.lower() not in map(str.lower, named)]
        observed = named or own
        named = named | dict.fromkeys(unlisted, Signal(-LARGEST, LARGEST, None))
        self._places = [
            (name, *(its_own.get(name.lower()) or (self._own if each.pin is None else places[each.pin])))
            for name, each in (own | named).items()
        ]
        latch = Signal.counting(settings.actions)
        self.signals = own | named | {"action": latch, "last_action": latch}

        spelled = {name.lower(): name for name in self.signals}
        wanted = [observe] if isinstance(observe, str) else list(observed if observe is None else observe)
        for name in wanted:
            if str(name).lower() not in spelled:
                raise InputError(f"cannot observe {name!r}; there are {', '.join(self.signals)}")
        self.observed = tuple(dict.fromkeys(spelled[name.lower()] for name in wanted))
        self._observe = Observer({name: self.signals[name] for name in self.observed})
        self.observation_space = self._observe.space

        self._has_limit = bool(settings.apparatus and settings.apparatus.has("limit"))
        limits = ["within_limits"] * self._has_limit
        # What `measure()` returns may be in any units, and is then no penalty without a range.
        self._has_penalty = settings.plant != "user" or settings.range is not None or reward is None
        self._reward: Callable[[Info], float] = reward if callable(reward) else lambda info: 1 - info["penalty"]
        if reward is not None and not callable(reward):
            formula = Formula(str(reward), [*spelled, *limits, "penalty"])
            used = [(name, spelled.get(name, name)) for name in formula.used]
            self._has_penalty |= "penalty" in formula.used
            self._reward = lambda info: formula({name: float(info[key]) for name, key in used})
        self.numbers_in_info = (*self.signals, *limits, *["penalty"] * self._has_penalty, "excluded", "parked")

    def _probe(self, action: int) -> Info:
        prober, excluded = self.prober, not self._mask[action]
        if excluded:
            action = self.safe_action
        restarts = prober.restarts
        raw = prober.raw_inputs([action])
        parked = prober.restarts != restarts
        info: Info = {name: raw[at] * scale if scale != 1 else raw[at] for name, at, scale in self._places}
        reading = raw[self._own[0]] * self._own[1]
        if self._has_limit:
            info["within_limits"] = not int(raw[-2]) & LIMIT_BROKEN
            reading = prober.reading_of(reading, info["within_limits"])
        if self._has_penalty:
            info["penalty"] = prober.penalty_of(reading)
        info["action"], info["last_action"] = action, self.safe_action if parked else self._latched
        info["excluded"], info["parked"], info["action_mask"] = excluded, parked, self._mask.copy()
        self._latched = action
        return info
