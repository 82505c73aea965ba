"""An agent and its environment from a TOML file. All of it is checked before the first step of training."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from picosla.agents.arbiter.agent import MOST_ACTIONS, Agent
from picosla.agents.arbiter.behaviours import Behaviour, Rule, Script, Sequence, Step, Veto
from picosla.agents.arbiter.modules import Module
from picosla.agents.arbiter.states import Tiles
from picosla.agents.environments import actions_of, open_environment
from picosla.agents.monitor import monitored
from picosla.agents.naming import NamedEnv
from picosla.errors import InputError
from picosla.files import PathLike
from picosla.readers import units
from picosla.readers.documents import Document, Kinds, read_toml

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


@dataclass(frozen=True)
class Description:
    """The agent takes the observations of `env`, which are dicts of named numbers."""

    agent: Agent
    env: NamedEnv
    environment: str
    steps: int
    document: Document


@contextmanager
def open_agent(
    path: PathLike,
    *,
    environment: str | None = None,
    port: str | None = None,
    image: PathLike | None = None,
    **settings: Any,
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
    steps = units.whole(document.place("steps"), document.get("steps", float, DEFAULT_STEPS), 1)
    settings = {key: document.get(key, kinds) for key, kinds in _SETTINGS.items() if key in document} | settings

    name = environment or document.file("environment")
    options = document.get("options", dict, {})
    options |= {key: value for key, value in (("port", port), ("image", image)) if value}
    with _blaming(document, "environment"):
        opened = open_environment(name, **options)
    with opened:
        env = NamedEnv(monitored(opened))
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
        yield Description(agent, env, name, steps, document)


def _module(section: Document, env: NamedEnv) -> Module:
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
    saved = section.file("load")
    with _blaming(section, "load"):
        module = Module.load(saved, name=name, state=state, reward=reward, **options)
    if module.knowledge and module.knowledge.actions != (actions := len(actions_of(env, most=MOST_ACTIONS))):
        section.refuse("load", f"was trained with {module.knowledge.actions} actions, not {actions}")
    return module


def _state(section: Document, env: NamedEnv) -> Callable[[Any], Any]:
    """A part of a state is a formula, except that the bare name of an input with bins gives its bin."""
    parts, namer = _listed(section.get("state", (str, list))), env.namer
    if not all(isinstance(part, str) for part in parts):
        names = ", ".join(namer.names)
        section.refuse("state", f"must be a list of names or formulas in quotes; the names are {names}")
    keys = {part: namer.observed.get(word, word) for part in parts if (word := part.strip().lower()) in namer.names}
    if len(keys) == len(parts) > 1:
        return operator.itemgetter(*keys.values())
    readers = [
        operator.itemgetter(keys[part]) if part in keys else _formula(section, "state", env, part) for part in parts
    ]
    return lambda obs: tuple([read(obs) for read in readers])


def _behaviour(kind: str, section: Document, env: NamedEnv, modules: list[str]) -> Behaviour:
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
        Script([behaviour], actions_of(env, most=MOST_ACTIONS), modules)
    return behaviour


def _step(sequence: Document, env: NamedEnv, written: Any, modules: list[str]) -> Step:
    if not isinstance(written, dict):
        return Step(_action(sequence, "steps", env, written, modules))
    step = Document(written, sequence.path, f"the steps of {sequence.get('name', str)}: ")
    step.allow_only("do", "until")
    return Step(_action(step, "do", env, step.get("do", (int, str)), modules), **_conditions(step, env))


def _action(section: Document, key: str, env: NamedEnv, written: Any, modules: list[str]) -> Any:
    """A number, the name of a module in any letter case, or else a formula."""
    if not isinstance(written, str) or written in modules:
        return written
    named = [name for name in modules if name.casefold() == written.strip().casefold()]
    return named[0] if named else _formula(section, key, env, written)


def _conditions(section: Document, env: NamedEnv) -> dict[str, Any]:
    return {key: _formula(section, key, env, section.get(key, str)) for key in _CONDITIONS if key in section}


def _formula(section: Document, key: str, env: NamedEnv, text: Any) -> Callable[..., float]:
    return env.namer.formula(str(text), section.place(key))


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
