"""An agent and its environment from a TOML file. All of it is checked before the first step of training."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from picosla.agents.arbiter.agent import Agent, actions_of
from picosla.agents.arbiter.behaviours import Behaviour, Rule, Script, Sequence, Step, Veto
from picosla.agents.arbiter.modules import Module
from picosla.agents.arbiter.naming import Named
from picosla.agents.arbiter.states import Tiles
from picosla.agents.environments import open_environment
from picosla.documents import Document, Kinds, read_toml
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.tables.formula import Formula

EXAMPLES = {path.stem: path for path in sorted((Path(__file__).parent / "examples").glob("*.toml"))}
DEFAULT_STEPS = 100_000

_SETTINGS: dict[str, Kinds] = {"arbitration": str, "seed": int, "discount": float, "exploration": float}
_CONDITIONS = ("when", "until")
_KEYS = {
    "module": ("name", "state", "reward", *_CONDITIONS, "tile_width", "tilings", "load", "frozen"),
    "veto": ("name", "actions", "when"),
    "rule": ("name", "action", "when"),
    "sequence": ("name", "steps", *_CONDITIONS),
}
_DOINGS: dict[str, Kinds] = {"veto": (int, list), "rule": (int, str), "sequence": list}
_REMEMBERED = 4096  # results of each formula


@dataclass(frozen=True)
class Description:
    """The agent takes the observations of `env`, which are dicts of named numbers."""

    agent: Agent
    env: Named
    environment: str
    steps: int


@contextmanager
def open_agent(
    path: PathLike, *, environment: str | None = None, port: str | None = None, **settings: Any
) -> Iterator[Description]:
    """`path` is a TOML file or the name of an example. Keywords override the file. The environment is closed after."""
    if not Path(path).is_file() and not Path(path).suffix:
        if str(path).lower() not in EXAMPLES:
            raise InputError(f"there is no file {path}; the built-in agents are {', '.join(EXAMPLES)}")
        path = EXAMPLES[str(path).lower()]
    document = read_toml(path)
    document.allow_only("environment", "options", "steps", "reward", *_SETTINGS, *_KEYS)
    for kind, keys in _KEYS.items():
        for section in document.sections(kind):
            section.allow_only(*keys)
    if not document.sections("module"):
        document.refuse("module", "is missing; add a [[module]] with a name, a state and a reward for each goal")
    steps = document.get("steps", float, DEFAULT_STEPS)
    if not 1 <= steps < math.inf or steps % 1:
        document.refuse("steps", f"must be a whole number from 1, not {steps}")
    settings = {key: document.get(key, kinds) for key, kinds in _SETTINGS.items() if key in document} | settings

    name = environment or document.beside(document.get("environment", str))
    with _blaming(document, "environment"):
        opened = open_environment(name, **document.get("options", dict, {}) | ({"port": port} if port else {}))
    with opened:
        env = Named(opened)
        modules = [_module(section, env) for section in document.sections("module")]
        behaviours = [
            _behaviour(kind, section, env, [module.name for module in modules])
            for kind in document
            if kind in ("veto", "rule", "sequence")
            for section in document.sections(kind)
        ]
        greater_good = _formula(document, "reward", env, document.get("reward", (str, float), "reward"))
        try:
            agent = Agent(modules, greater_good, behaviours=behaviours, **settings)
        except InputError as error:
            raise InputError(f"{document.path}: {error}") from None
        yield Description(agent, env, name, int(steps))


def _module(section: Document, env: Named) -> Module:
    name, state = section.get("name", str), _state(section, env)
    reward = _formula(section, "reward", env, section.get("reward", (str, float)))
    options = _conditions(section, env) | {"frozen": section.get("frozen", bool, False)}
    if "tile_width" in section or "tilings" in section:
        width, tilings = section.get("tile_width", (float, list)), section.get("tilings", int, Tiles.tilings)
        if isinstance(width, list) and len(width) != len(_listed(section.get("state", (str, list)))):
            section.refuse("tile_width", "must be one number, or a list with one for each part of the state")
        with _blaming(section, "tile_width"):
            options["tiles"] = Tiles(width, tilings)
    if "load" not in section:
        with _blaming(section, "frozen" if options["frozen"] else "name"):
            return Module(name, state, reward, **options)
    saved = section.beside(section.get("load", str))
    with _blaming(section, "load"):
        module = Module.load(saved, name=name, state=state, reward=reward, **options)
    if module.knowledge and module.knowledge.actions != len(actions_of(env)):
        section.refuse("load", f"was trained with {module.knowledge.actions} actions, not {len(actions_of(env))}")
    return module


def _state(section: Document, env: Named) -> Callable[[Any], Any]:
    """A bare name stands for what is observed, so an input with bins is its bin. Anything else is a formula."""
    parts = _listed(section.get("state", (str, list)))
    if not all(isinstance(part, str) for part in parts):
        section.refuse("state", f"must be a list of names or formulas in quotes; the names are {', '.join(env.names)}")
    keys = [env.observed.get(word, word) for part in parts if (word := part.strip().lower()) in env.names]
    if len(keys) == len(parts) > 1:
        return operator.itemgetter(*keys)
    readers = [
        operator.itemgetter(env.observed.get(word, word))
        if (word := part.strip().lower()) in env.names
        else _formula(section, "state", env, part)
        for part in parts
    ]
    return lambda obs: tuple([read(obs) for read in readers])


def _behaviour(kind: str, section: Document, env: Named, modules: list[str]) -> Behaviour:
    name, conditions = section.get("name", str), _conditions(section, env)
    key = _KEYS[kind][1]
    written = section.get(key, _DOINGS[kind])
    if kind == "rule":
        written = _action(section, key, env, written, [])
    if kind == "sequence":
        written = [_step(section, env, step, modules) for step in written]
    with _blaming(section, key):
        made: Any = {"veto": Veto, "rule": Rule, "sequence": Sequence}[kind]
        behaviour = made(name, _listed(written) if kind == "veto" else written, **conditions)
        Script([behaviour], actions_of(env), modules)
    return behaviour


def _step(sequence: Document, env: Named, written: Any, modules: list[str]) -> Step:
    if not isinstance(written, dict):
        return Step(_action(sequence, "steps", env, written, modules))
    step = Document(written, sequence.path, f"the steps of {sequence.get('name', str)}: ")
    step.allow_only("do", "until")
    return Step(_action(step, "do", env, step.get("do", (int, str)), modules), **_conditions(step, env))


def _action(section: Document, key: str, env: Named, written: Any, modules: list[str]) -> Any:
    return _formula(section, key, env, written) if isinstance(written, str) and written not in modules else written


def _conditions(section: Document, env: Named) -> dict[str, Any]:
    return {key: _formula(section, key, env, section.get(key, str)) for key in _CONDITIONS if key in section}


def _formula(section: Document, key: str, env: Named, text: Any) -> Callable[..., float]:
    """A function of the named observation, which ignores `info`."""
    with _blaming(section, key):
        formula = Formula(str(text), env.names, logic=True)
    used = sorted(formula.used)
    pick = operator.itemgetter(*used) if used else lambda obs: ()

    @functools.lru_cache(_REMEMBERED)
    def value(picked: Any) -> float:
        variables = dict(zip(used, map(float, [picked] if len(used) == 1 else picked), strict=True))
        result = float(formula(variables))
        if not math.isfinite(result):
            where = ", ".join(f"{name} = {number:g}" for name, number in variables.items())
            section.refuse(key, f"is {result} where {where or 'it is constant'}; guard it with where(test, a, b)")
        return result

    if not used:
        value(())
    return lambda obs, info=None: value(pick(obs))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@contextmanager
def _blaming(section: Document, key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{section.path}: "):
            raise
        section.refuse(key, f"cannot be used: {error}")
