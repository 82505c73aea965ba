"""Runs a user's FILE.py under CPython, with the parts of MicroPython that it expects."""

import ast
import builtins
from collections.abc import Callable, Mapping
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from picosla_fw import dialect

# Modules that only compute. A plant that imports nothing else is a simulation, and may run in simulated time.
_SELF_CONTAINED = {
    *("__future__", "array", "binascii", "bisect", "cmath", "collections", "copy", "dataclasses", "enum", "errno"),
    *("fractions", "functools", "gc", "hashlib", "heapq", "itertools", "json", "math", "numpy", "operator", "picosla"),
    *("random", "re", "scipy", "statistics", "struct", "sys", "types", "typing"),
}
_MICROPYTHON = SimpleNamespace(const=dialect.const, native=dialect.inline)


def micropython_time(hardware: Any) -> ModuleType:
    """MicroPython's `time`, on the clock of that hardware."""

    def lacking(name: str) -> Any:
        raise AttributeError(f"MicroPython's time has no {name}; for an instrument on this computer, use --port host")

    time = ModuleType("time")
    vars(time).update(
        {name: getattr(hardware, name) for name in ("ticks_ms", "ticks_us", "ticks_add", "ticks_diff")},
        sleep=lambda seconds: hardware.wait_us(seconds * 1e6),
        sleep_ms=lambda milliseconds: hardware.wait_us(milliseconds * 1e3),
        sleep_us=hardware.wait_us,
        time=hardware.seconds,
        __getattr__=lacking,
    )
    return time


def modules_in(folder: str | None) -> dict[str, str]:
    """Their sources, by their paths without ".py"."""
    if not folder:
        return {}
    files = Path(folder).rglob("*.py")
    return {file.relative_to(folder).with_suffix("").as_posix(): file.read_bytes().decode() for file in files}


def run_plant(
    source: bytes,
    names: dict[str, Any],
    time: ModuleType,
    *,
    modules: Mapping[str, str],
    on_contact: Callable[[str], object] | None = None,
    on_loop: Callable[[], object] | None = None,
) -> None:
    """`on_contact` is told of anything through which the code could read the world. `on_loop` runs in each `while`."""

    imported: dict[str, ModuleType] = {}

    def file_of(name: str) -> str | None:
        path = name.replace(".", "/")
        return next((each for each in (f"{path}/__init__", path) if each in modules), None)

    def load(name: str) -> ModuleType:
        parent, _, child = name.rpartition(".")
        package = load(parent) if parent else None
        if name not in imported:
            if not (file := file_of(name)):
                raise ModuleNotFoundError(f"no module named '{name}'")
            module = imported[name] = ModuleType(name)
            module.__package__ = file.rpartition("/")[0].replace("/", ".")
            execute(modules[file], f"{file}.py", vars(module))
            if package:
                setattr(package, child, module)
        return imported[name]

    def import_for_plant(name: str, its_names: Any = None, _: Any = None, wanted: Any = (), level: int = 0) -> Any:
        if level:
            name = resolve_name("." * level + name, its_names.get("__package__"))
        if file_of(top := name.partition(".")[0]):
            module = load(name)
            for each in wanted or ():
                if not hasattr(module, each) and file_of(f"{name}.{each}"):
                    load(f"{name}.{each}")
            return module if wanted else imported[top]
        if name == "micropython":
            return _MICROPYTHON
        if name in ("machine", "rp2"):
            raise ImportError(f"only a Pico, or --port chip, has `{name}`")
        if name in ("time", "utime"):
            return time
        if on_contact and top not in _SELF_CONTAINED:
            on_contact(f"imports {name}")
        return builtins.__import__(name, its_names, None, wanted)

    def open_for_plant(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if on_contact and "measure" in names and not set(mode) <= set("wabt"):  # what it reads as it loads is fixed
            on_contact(f"reads {file}")
        return builtins.open(file, mode, *arguments, **options)  # noqa: PTH123

    def execute(text: bytes | str, file_name: str, its_names: dict[str, Any]) -> None:
        tree = ast.parse(text, file_name)
        for loop in ast.walk(tree) if on_loop else ():
            if isinstance(loop, ast.While):
                loop.body.insert(0, ast.parse("__pass_time__()").body[0])
        extras = {"__import__": import_for_plant, "open": open_for_plant, "__pass_time__": on_loop}
        its_names["__builtins__"] = vars(builtins) | extras | {"print": names.get("print", print)}
        exec(compile(tree, file_name, "exec"), its_names)

    execute(source, "plant.py", names)
