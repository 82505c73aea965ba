"""Writes constants and `@inline` functions into the functions that use them.

Viper does neither across modules, and without this each scheme would need its own copy of the loop.
"""

import ast
import copy
from collections.abc import Iterable

from picosla.toolchain import source
from picosla.toolchain.source import Module
from picosla_fw.dialect import REGISTER_NAMES


class Inliner:
    """Functions of the `opaque` module stay calls. `called` collects every firmware function still called."""

    def __init__(self, opaque: str | None = None) -> None:
        self._opaque = opaque
        self.called: dict[str, tuple[Module, ast.FunctionDef]] = {}

    def expand(self, module: Module, function: ast.FunctionDef) -> ast.FunctionDef:
        expanded = copy.deepcopy(function)
        expanded.body = self._expand_body(module, without_docstring(expanded.body), _locals_of(function))
        return expanded

    def inlinable(self, module: Module, name: str) -> tuple[Module, ast.FunctionDef] | None:
        home, name = source.origin(module, name)
        function = home.functions.get(name)
        if function and home.name != self._opaque and source.is_decorated(function, "inline"):
            return home, function
        return None

    def _expand_body(self, module: Module, body: list[ast.stmt], live: set[str]) -> list[ast.stmt]:
        holder = ast.Module(body, [])
        _Expansion(self, module, live).visit(holder)
        return holder.body

    def paste(
        self, home: Module, function: ast.FunctionDef, arguments: list[ast.expr], live: set[str]
    ) -> tuple[list[ast.stmt], ast.expr | None]:
        """The statements that do what a call would, and the expression that it would return.

        Locals keep their names unless a caller has them, so that siblings share slots and registers.
        """
        body = copy.deepcopy(without_docstring(function.body))
        renamed = {name: _unused(name, live | _locals_of(function)) for name in _locals_of(function) & live}
        for node in _walk(body):
            if isinstance(node, ast.Name):
                node.id = renamed.get(node.id, node.id)
        own = {renamed.get(name, name) for name in _locals_of(function)}
        assigned = _assigned(body)
        statements: list[ast.stmt] = []
        substitutes: dict[str, ast.expr] = {}
        for parameter, argument in zip(function.args.args, arguments, strict=True):
            name = renamed.get(parameter.arg, parameter.arg)
            if name not in assigned and (isinstance(argument, ast.Name | ast.Constant) or _is_expression(function)):
                substitutes[name] = argument
            else:
                statements.append(_assignment(name, argument))
        body = [_Substitution(substitutes).visit(each) for each in self._expand_body(home, body, live | own)]
        last = body[-1]
        result = last.value if isinstance(last, ast.Return) else None
        statements += body[:-1] if result else body
        if any(isinstance(node, ast.Return) for node in _walk(statements)):
            raise SyntaxError(f"{home.name}.{function.name} is inline, so it may return only at its end")
        return statements, result


class _Expansion(ast.NodeTransformer):
    def __init__(self, inliner: Inliner, module: Module, live: set[str]) -> None:
        self._inliner, self._module, self._live = inliner, module, live

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._live:
            return node
        value = source.constant_value(self._module, node.id)
        if value is not None:
            return ast.Constant(value)
        home, name = source.origin(self._module, node.id)
        if name in home.functions and home.name != source.DIALECT:
            self._inliner.called[node.id] = home, home.functions[name]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """Folds `slots.COUNT`."""
        if isinstance(node.value, ast.Name) and node.value.id not in self._live:
            imported = ".".join(self._module.imports.get(node.value.id, ()))
            if imported in source.module_paths():
                value = source.constant_value(source.parse(imported), node.attr)
                if value is not None:
                    return ast.Constant(value)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        pasted = self._paste(node)
        if pasted is None:
            return self.generic_visit(node)
        statements, result = pasted
        if statements or result is None:
            raise SyntaxError(f"{self._module.name}: give {ast.unparse(node)} a statement of its own")
        return result

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        pasted = self._paste(node.value)
        return self.generic_visit(node) if pasted is None else pasted[0]

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.stmt]:
        # The callee may work in the variable that is about to be overwritten, unless it is told its value.
        target = ast.unparse(node.targets[0])
        read = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
        pasted = self._paste(node.value, {target} - read)
        if pasted is None:
            return self.generic_visit(node)
        statements, result = pasted
        if result is None:
            raise SyntaxError(f"{self._module.name}: {ast.unparse(node.value)} returns nothing")
        if ast.unparse(result) == target:
            return statements
        return [*statements, ast.Assign([self.visit(each) for each in node.targets], result, lineno=0)]

    def _paste(self, node: ast.expr, spare: Iterable[str] = ()) -> tuple[list[ast.stmt], ast.expr | None] | None:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id not in self._live:
            found = self._inliner.inlinable(self._module, node.func.id)
            if found:
                return self._inliner.paste(
                    *found, [self.visit(each) for each in node.args], self._live.difference(spare)
                )
        return None


class _Substitution(ast.NodeTransformer):
    def __init__(self, substitutes: dict[str, ast.expr]) -> None:
        self._substitutes = substitutes

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self._substitutes.get(node.id, node))


def fold_constants(module: Module, statement: ast.stmt) -> ast.stmt:
    """For code outside functions."""
    folded: ast.stmt = _Expansion(Inliner(), module, set()).visit(copy.deepcopy(statement))
    return folded


def allocate_registers(function: ast.FunctionDef) -> None:
    """Viper keeps a function's first locals in registers, so make those the dialect's register names.

    A bare annotation declares one and emits no code. A lone argument is moved aside to free its register.
    """
    wanted = [name for name in REGISTER_NAMES if name in _assigned(function.body)]
    arguments = function.args.args
    opening: list[ast.stmt] = []
    if len(arguments) == 1 and ast.unparse(arguments[0].annotation or ast.Pass()) == "int" and "node" in wanted:
        opening = [_assignment(arguments[0].arg, ast.Name("node"))]
        arguments[0].arg = "node"
    declared = [name for name in wanted if name not in (each.arg for each in arguments)]
    function.body[:0] = [
        *(ast.AnnAssign(ast.Name(name), ast.Name("int"), simple=1) for name in declared),
        *opening,
    ]


def without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    match body:
        case [ast.Expr(value=ast.Constant(value=str())), *rest]:
            return rest or [ast.Pass()]
    return body


def _is_expression(function: ast.FunctionDef) -> bool:
    return isinstance(without_docstring(function.body)[0], ast.Return)


def _walk(body: Iterable[ast.stmt]) -> Iterable[ast.AST]:
    return (node for statement in body for node in ast.walk(statement))


def _assigned(body: list[ast.stmt]) -> set[str]:
    return {node.id for node in _walk(body) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _locals_of(function: ast.FunctionDef) -> set[str]:
    return _assigned(function.body) | {each.arg for each in function.args.args}


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)
