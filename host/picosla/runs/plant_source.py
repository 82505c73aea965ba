"""What `--plant` and `--simulate` name: the kind of plant, its code, and the model that stands in for its hardware."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from picosla.errors import InputError
from picosla.plants.code import modules_beside, read_source

OWN_MODEL = "model"  # what `--simulate` alone stands for
HILL = "a hill"


class PlantSource(NamedTuple):
    kind: str  # "table", "gpio", "adc" or "user"
    name: str = ""
    source: str = ""
    modules: dict[str, str] = {}  # noqa: RUF012


class Model(NamedTuple):
    """A FILE.py that simulates the hardware, or with no path the built-in hill."""

    name: str
    path: Path | None = None


def plant_source(plant: Any, *, has_table: bool, simulating: bool, described: bool = False) -> PlantSource:
    """A `described` plant has formulas or pins of its own, and so needs no code. A function has only its name."""
    if callable(plant) and not has_table and not simulating:
        return PlantSource("user", _name_of(plant), f"# {_name_of(plant)}\n")
    name = str(plant or ("adc" if described else "gpio" if simulating else "table")).lower()
    if name == "table":
        if not has_table or simulating or described:
            raise InputError("name a table, such as neville, or a real plant with --plant")
        return PlantSource(name)
    if has_table:
        raise InputError("give a table or --plant, not both; --simulate TABLE wires a table to an emulator's pins")
    if name in ("gpio", "adc"):
        return PlantSource("user" if described else name)
    if not name.endswith(".py"):
        raise InputError(f"--plant is gpio, adc, a FILE.py or a FILE.toml, not {plant}")
    return code_in(Path(str(plant)))


def code_in(path: Path) -> PlantSource:
    source = read_source(path)
    return PlantSource("user", path.name, source, modules_beside(path, source))


def model_named(simulate: Any, own: Any) -> Model | None:
    """None if there is no simulation, or it is of a table."""
    if simulate is True or (isinstance(simulate, str) and simulate == OWN_MODEL):
        if own is None:
            return Model(HILL)
        if not str(own).lower().endswith(".py"):
            raise InputError(f"a model is a FILE.py, not {own}")
        simulate = own
    if isinstance(simulate, str | Path) and Path(simulate).suffix.lower() == ".py":
        return Model(Path(simulate).name, Path(simulate))
    return None


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__).rpartition(".")[2] + "()"
