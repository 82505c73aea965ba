"""The firmware's source, parsed, with what each module's names refer to."""

import ast
import functools
import hashlib
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

import picosla_fw

PACKAGE = picosla_fw.__name__
DIALECT = f"{PACKAGE}.dialect"
_ROOT = Path(picosla_fw.__file__).parent


@dataclass
class Module:
    name: str
    tree: ast.Module
    constants: dict[str, int] = field(default_factory=dict)
    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)
    imports: dict[str, tuple[str, str]] = field(default_factory=dict)  # local name: (module, name there)


@functools.cache
def module_paths() -> dict[str, Path]:
    """Every source module by its dotted name."""
    return {
        ".".join(path.relative_to(_ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in sorted(_ROOT.rglob("*.py"))
    }


def main_py() -> str:
    return (resources.files("picosla_data") / "main.py").read_text(encoding="utf-8")


@functools.cache
def build_id() -> str:
    """Changes whenever the code on a board would. Read as text, so that line endings do not count."""
    paths = [
        *module_paths().values(),
        *(Path(__file__).with_name(f"{n}.py") for n in ("source", "modules", "inline")),
    ]
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def is_decorated(function: ast.FunctionDef, decorator: str) -> bool:
    return any(ast.unparse(each) == decorator for each in function.decorator_list)


def defined_constant(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=ast.Name(id="const"), args=[value])):
            return name, value
    return None


@functools.cache
def parse(name: str) -> Module:
    """The result is shared, so copy its tree before changing it."""
    module = Module(name, ast.parse(module_paths()[name].read_text(encoding="utf-8")))
    for statement in module.tree.body:
        if isinstance(statement, ast.FunctionDef):
            module.functions[statement.name] = statement
        elif isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(PACKAGE):
            for alias in statement.names:
                module.imports[alias.asname or alias.name] = (str(statement.module), alias.name)
        elif constant := defined_constant(statement):
            names = {node.id for node in ast.walk(constant[1]) if isinstance(node, ast.Name)}
            known = {each: value for each in names if (value := constant_value(module, each)) is not None}
            module.constants[constant[0]] = eval(ast.unparse(constant[1]), known)
    return module


def origin(module: Module, name: str) -> tuple[Module, str]:
    """The module that defines a name, and what it is called there."""
    while name in module.imports and ".".join(module.imports[name]) not in module_paths():
        source, name = module.imports[name]
        module = parse(source)
    return module, name


def constant_value(module: Module, name: str) -> int | None:
    module, name = origin(module, name)
    return module.constants.get(name)
