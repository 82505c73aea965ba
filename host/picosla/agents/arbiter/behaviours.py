"""Hand-written behaviours. Vetoes come first, then rules and sequences in their order, then the learned modules."""

import numbers
from collections.abc import Callable, Collection, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from picosla.agents.arbiter.memory import Array
from picosla.agents.arbiter.modules import Condition, check_functions
from picosla.errors import InputError

Action = int | Callable[[Any], Any]


@dataclass(frozen=True)
class Veto:
    """Forbids `actions`, which may be a function of the observation, `when(obs)`. It holds while exploring too."""

    name: str
    actions: Collection[int] | Callable[[Any], Iterable[int]]
    _: KW_ONLY
    when: Condition | None = None

    def __post_init__(self) -> None:
        check_functions(self.name, "obs", optional=True, when=self.when)
        if not callable(self.actions) and not isinstance(self.actions, Collection):
            raise InputError(f"the veto {self.name} needs a list of actions, not {self.actions!r}")


@dataclass(frozen=True)
class Rule:
    """Takes `action`, which may be a function of the observation, `when(obs)`."""

    name: str
    action: Action
    _: KW_ONLY
    when: Condition | None = None

    def __post_init__(self) -> None:
        check_functions(self.name, "obs", optional=True, when=self.when)


@dataclass(frozen=True)
class Step:
    """Part of a sequence: an action, or the name of a module to put in charge. Done once, or else `until(obs)`."""

    do: Action | str
    _: KW_ONLY
    until: Condition | None = None

    def __post_init__(self) -> None:
        check_functions("a step", "obs", optional=True, until=self.until)


@dataclass(frozen=True)
class Sequence:
    """Starts `when(obs)`, and runs its steps in turn. It ends early on success, `until(obs)`, and fails if vetoed."""

    name: str
    steps: Collection[Step | Action | str]
    _: KW_ONLY
    when: Condition | None = None
    until: Condition | None = None

    def __post_init__(self) -> None:
        check_functions(self.name, "obs", optional=True, when=self.when, until=self.until)
        if not isinstance(self.steps, list | tuple) or not self.steps:
            raise InputError(f"the sequence {self.name} needs a list of steps, not {self.steps!r}")


Behaviour = Veto | Rule | Sequence


class Ruling(NamedTuple):
    vetoed: dict[int, str]
    behaviour: str | None = None  # the one in control
    leader: str | None = None  # the module that it put in charge
    progress: tuple[int, int] | None = None  # the sequence and the step to go on with


class Script:
    """An agent's behaviours, checked against its actions and modules. A rule is a sequence of one step."""

    def __init__(self, behaviours: Iterable[Behaviour], actions: range, modules: Collection[str]) -> None:
        self._actions = actions
        self._vetoes: list[Veto] = []
        self._sequences: list[tuple[str, list[Step], Condition | None, Condition | None]] = []
        for each in behaviours:
            if isinstance(each, Veto):
                self._vetoes.append(each)
                for action in () if callable(each.actions) else each.actions:
                    self._index(each.name, action)
                continue
            written, until = ([each.action], None) if isinstance(each, Rule) else (each.steps, each.until)
            steps = [step if isinstance(step, Step) else Step(step) for step in written]
            self._sequences.append((each.name, steps, each.when, until))
            for step in steps:
                if isinstance(step.do, str) and step.do not in modules:
                    raise InputError(f"{each.name} hands over to {step.do!r}, but the modules are {', '.join(modules)}")
                if not isinstance(step.do, str) and not callable(step.do):
                    self._index(each.name, step.do)

    def rule(self, obs: Any, allowed: Array, progress: tuple[int, int] | None) -> Ruling:
        """Narrow `allowed` to what the behaviours leave open. One that is written earlier interrupts a later one."""
        vetoed: dict[int, str] = {}
        for veto in self._vetoes:
            if veto.when is None or veto.when(obs):
                for action in veto.actions(obs) if callable(veto.actions) else veto.actions:
                    allowed[self._index(veto.name, action)] = False
                    vetoed.setdefault(int(action), veto.name)
        if not allowed.any():
            by = " and ".join(dict.fromkeys(vetoed.values())) or "the environment's action_mask"
            raise InputError(f"no action is left by {by} at the observation {obs!r}; leave one allowed")
        for number, (name, steps, when, until) in enumerate(self._sequences):
            if until and until(obs):
                continue
            at = _pending(steps, progress[1], obs) if progress and progress[0] == number else None
            if at is None and (when is None or when(obs)):
                at = _pending(steps, 0, obs)
            if at is None:
                continue
            do, following = steps[at].do, (number, at if steps[at].until else at + 1)
            if isinstance(do, str):
                return Ruling(vetoed, name, do, following)
            index = self._index(name, do(obs) if callable(do) else do)
            if allowed[index]:
                allowed.fill(False)
                allowed[index] = True
                return Ruling(vetoed, name, None, following)
        return Ruling(vetoed)

    def _index(self, owner: str, action: Any) -> int:
        actions = self._actions
        if not isinstance(action, numbers.Real) or not actions[0] <= float(action) <= actions[-1] or action % 1:
            raise InputError(f"{owner} names the action {action!r}, but the actions are {actions[0]} to {actions[-1]}")
        return int(float(action)) - actions.start


def _pending(steps: list[Step], first: int, obs: Any) -> int | None:
    for at, step in enumerate(steps[first:], first):
        if step.until is None or not step.until(obs):
            return at
    return None
