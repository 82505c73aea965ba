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
HARDWARE = f"{PACKAGE}.hardware"
VIPER = "micropython.viper"
_ROOT = Path(picosla_fw.__file__).parent


@dataclass
class Module:
    name: str
    tree: ast.Module
    constants: dict[str, int] = field(default_factory=dict)
    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)
    imports: dict[str, tuple[str, str]] = field(default_factory=dict)  # local name: (module, name there)
    names: set[str] = field(default_factory=set)  # all of its globals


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
        *(Path(__file__).with_name(f"{n}.py") for n in ("source", "modules", "inline", "effects")),
        *sorted(Path(__file__).with_name("thumb").glob("*.py")),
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


def bound_by(node: ast.AST) -> list[str]:
    """The names that this node itself gives a value to."""
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.ExceptHandler(name=str(name)):
            return [name]
        case ast.alias():
            return [node.asname or node.name.partition(".")[0]]
    return []


@functools.cache
def parse(name: str) -> Module:
    """The result is shared, so copy its tree before changing it."""
    module = Module(name, ast.parse(module_paths()[name].read_text(encoding="utf-8")))
    for statement in module.tree.body:
        has_scope = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        module.names.update(
            name for node in ([statement] if has_scope else ast.walk(statement)) for name in bound_by(node)
        )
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


def meaning(module: Module, name: str) -> str:
    """Equal for two modules' globals only if they are the same thing. The dialect's names count as built in."""
    module, name = origin(module, name)
    if name in module.imports:
        return ".".join(module.imports[name])
    return f"{module.name}.{name}" if name in module.names and module.name != DIALECT else name


def constant_value(module: Module, name: str) -> int | None:
    module, name = origin(module, name)
    return module.constants.get(name)
