"""Runs the linked firmware under CPython. Each `Runtime` has its own modules, as each board has."""

import ast
import builtins
import functools
from collections.abc import Mapping, Sequence
from types import CodeType, ModuleType
from typing import Any

from picosla.toolchain import modules, source
from picosla.toolchain.cache import cached_text
from picosla.toolchain.memory import POINTER_CASTS
from picosla_fw import dialect


class Runtime:
    """`hardware` stands in for the firmware's module of that name, and `replacements` for any others, by name."""

    def __init__(self, hardware: object, replacements: Mapping[str, object] | None = None) -> None:
        self._modules: dict[str, Any] = {source.HARDWARE: hardware, **(replacements or {})}
        self._builtins = vars(builtins) | POINTER_CASTS
        self._builtins |= {"__import__": self._import, "micropython": dialect.micropython}

    def module(self, name: str) -> Any:
        if name not in self._modules:
            module = self._modules[name] = ModuleType(name)
            self._load(name, module)
        return self._modules[name]

    def _load(self, name: str, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        exec(_code(name), vars(module))

    def _import(self, name: str, _globals: Any, _locals: Any, names: Sequence[str] | None, _level: int = 0) -> Any:
        if not name.startswith(source.PACKAGE):
            return builtins.__import__(name, None, None, names or ())
        module = self.module(name)
        for each in names or ():
            if f"{name}.{each}" in source.module_paths() and not hasattr(module, each):
                setattr(module, each, self.module(f"{name}.{each}"))
        return module


class _Casts(ast.NodeTransformer):
    """In viper, `uint(x)` and `int(x)` cost nothing. As calls they would be half of a kernel's time."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(func=ast.Name(id="uint"), args=[ast.Subscript() as unsigned_already]):
                return unsigned_already
            case ast.Call(func=ast.Name(id="uint"), args=[value]):
                return ast.BinOp(value, ast.BitAnd(), ast.Constant(0xFFFFFFFF))
            case ast.Call(func=ast.Name(id="int"), args=[ast.Compare() as test]):
                return ast.IfExp(test, ast.Constant(1), ast.Constant(0))
            case ast.Call(func=ast.Name(id="int"), args=[value]):
                return value
        return node


class _Signs(ast.NodeTransformer):
    """Turns `(a - b) >> 31`, which is quick in viper, back into `a < b`, which is quick in CPython."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.BinOp(left=signed, op=ast.RShift(), right=ast.Constant(value=31)):
                match signed:
                    case ast.BinOp(left=left, op=ast.Sub(), right=right):
                        return _if_less(left, right, -1)
                    case ast.Call(func=ast.Name(id="uint"), args=[ast.BinOp(left=left, op=ast.Sub(), right=right)]):
                        return _if_less(left, right, 1)
        return node


def _if_less(left: ast.expr, right: ast.expr, value: int) -> ast.expr:
    return ast.IfExp(ast.Compare(left, [ast.Lt()], [right]), ast.Constant(value), ast.Constant(0))


def host_tree(name: str, *rewrites: ast.NodeTransformer) -> ast.Module:
    """The linked module, with viper's functions rewritten, and then their casts as plain arithmetic."""
    tree = ast.parse(modules.linked(name, for_board=False))
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and source.is_decorated(node, source.VIPER):
            for rewrite in (*rewrites, _Casts()):
                rewrite.visit(node)
    return ast.fix_missing_locations(tree)


@functools.cache
def _code(name: str) -> CodeType:
    return compile(cached_text(name, lambda: ast.unparse(host_tree(name, _Signs()))), f"<firmware {name}>", "exec")
