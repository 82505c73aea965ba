"""Writes constants and `@inline` functions into the functions that use them.

Viper does neither across modules, and without this each scheme would need its own copy of the loop.
Pasted code does what the call would have done. Where that cannot be arranged, the build raises SyntaxError.
"""

import ast
import copy
from collections.abc import Iterable

from picosla.toolchain import source
from picosla.toolchain.effects import GLOBAL, VOLATILE, has_effects, reads_memory
from picosla.toolchain.source import HARDWARE, Module
from picosla_fw.dialect import REGISTER_NAMES

_PASTABLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.If, ast.While, ast.For, ast.Break, ast.Continue, ast.Pass)
_OWN_SCOPE = (ast.Lambda, ast.comprehension, ast.NamedExpr, ast.Yield, ast.YieldFrom)


class Inliner:
    """Expands the functions of one module, the `target`.

    For the host, the hardware's functions stay calls, since the emulator has its own. With `self_contained`,
    each viper function of another module that is called gets a new name and an entry in `copies`.
    """

    def __init__(self, target: Module, *, for_board: bool = True, self_contained: bool = False) -> None:
        self._target, self._for_board, self._self_contained = target, for_board, self_contained
        self.copies: dict[str, tuple[Module, ast.FunctionDef]] = {}

    def expand(self, module: Module, function: ast.FunctionDef) -> ast.FunctionDef:
        expanded = copy.deepcopy(function)
        expanded.args = _Expansion(self, module, set(), set()).visit(expanded.args)  # for the defaults
        own = _locals_of(function)
        expanded.body = self._expand_body(module, without_docstring(expanded.body), own, own)
        used = {node.id for node in _walk(expanded.body) if isinstance(node, ast.Name) and hasattr(node, GLOBAL)}
        if hidden := used & _locals_of(expanded):
            raise SyntaxError(f"{module.name}.{function.name}: once pasted, a local hides the global {min(hidden)}")
        return expanded

    def fold(self, statement: ast.stmt) -> ast.stmt:
        """For the target's code outside functions."""
        folded = _Expansion(self, self._target, set(), set()).visit(copy.deepcopy(statement))
        if isinstance(folded, list) and len(folded) > 1:
            raise SyntaxError(f"{self._target.name}: {ast.unparse(statement)} can be pasted only inside a function")
        return folded[0] if isinstance(folded, list) else folded

    def inlinable(self, module: Module, name: str) -> tuple[Module, ast.FunctionDef] | None:
        home, name = source.origin(module, name)
        function = home.functions.get(name)
        if function and source.is_decorated(function, "inline") and (self._for_board or home.name != HARDWARE):
            return home, function
        return None

    def name_in_target(self, module: Module, name: str) -> str:
        """What the target must call the global that `module` knows by this name."""
        if self.inlinable(module, name):
            raise SyntaxError(f"{module.name}: {name} is inline, so it can only be called")
        home, there = source.origin(module, name)
        function = home.functions.get(there)
        if self._self_contained and function and home.name not in (self._target.name, HARDWARE, source.DIALECT):
            if not source.is_decorated(function, source.VIPER):
                raise SyntaxError(f"a kernel calls {home.name}.{there}, which is neither viper nor inline")
            known = (alias for alias, (_, copied) in self.copies.items() if copied is function)
            alias = next(known, None) or _unused(there, self._target.names | self.copies.keys())
            self.copies[alias] = home, function
            return alias
        if source.meaning(module, name) != source.meaning(self._target, name):
            raise SyntaxError(f"{name} does not mean in {self._target.name} what it means in {module.name}")
        return name

    def paste(
        self, home: Module, function: ast.FunctionDef, arguments: list[ast.expr], live: set[str]
    ) -> tuple[list[ast.stmt], ast.expr | None]:
        """The statements that do what a call would, and the expression that it would return.

        `live` names the callers' variables. The function's locals keep their names unless these are among them,
        so that functions pasted one after another share stack slots and registers.
        """
        _check_pastable(home, function)
        body = copy.deepcopy(without_docstring(function.body))
        names = {name: name for name in sorted(_locals_of(function))}
        free = {node.id for node in _walk(body) if isinstance(node, ast.Name)}
        for name in sorted(names.keys() & live):
            names[name] = _unused(name, live | free | {*names.values()})
        for node in _walk(body):
            if isinstance(node, ast.Name):
                node.id = names.get(node.id, node.id)
        own, assigned = set(names.values()), _assigned(body)
        body = self._expand_body(home, body, own, live | own)

        # An argument may be evaluated late, often or never only if nothing can change its value meanwhile.
        is_formula = isinstance(body[0], ast.Return) and not any(map(has_effects, arguments))
        is_quiet = is_formula and not has_effects(body[0])
        statements: list[ast.stmt] = []
        substitutes: dict[str, ast.expr] = {}
        for parameter, argument in zip(function.args.args, arguments, strict=True):
            name, is_steady = names[parameter.arg], not reads_memory(argument)
            is_simple = isinstance(argument, ast.Name) or _is_literal(argument)
            if name not in assigned and (is_quiet or (is_steady and (is_simple or is_formula))):
                substitutes[name] = argument
            else:
                statements.append(_assignment(name, argument))
        body = [_Substitution(substitutes).visit(each) for each in body]
        if home.name == HARDWARE:
            for node in _walk(body):
                if isinstance(node, ast.Subscript):
                    setattr(node, VOLATILE, True)
        last = body[-1]
        return (statements + body[:-1], last.value) if isinstance(last, ast.Return) else (statements + body, None)

    def _expand_body(self, module: Module, body: list[ast.stmt], own: set[str], live: set[str]) -> list[ast.stmt]:
        holder = ast.Module(body, [])
        _Expansion(self, module, own, live).visit(holder)
        return holder.body


class _Expansion(ast.NodeTransformer):
    """Of the body of one function of `module`, whose locals are `own`. `live` adds those of its callers."""

    def __init__(self, inliner: Inliner, module: Module, own: set[str], live: set[str]) -> None:
        self._inliner, self._module, self._own, self._live = inliner, module, own, live
        self._in_try = False

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return node  # an annotation is not code

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_Try(self, node: ast.Try) -> ast.AST:
        before, self._in_try = self._in_try, True
        self.generic_visit(node)
        self._in_try = before
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._own:
            return node
        value = source.constant_value(self._module, node.id)
        if value is not None:
            return _literal(value)
        node.id = self._inliner.name_in_target(self._module, node.id)
        setattr(node, GLOBAL, True)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """Folds `slots.COUNT`."""
        if isinstance(node.value, ast.Name) and node.value.id not in self._own:
            imported = ".".join(self._module.imports.get(node.value.id, ()))
            if imported in source.module_paths():
                value = source.constant_value(source.parse(imported), node.attr)
                if value is not None:
                    return _literal(value)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        text = ast.unparse(node)
        pasted = self._paste(node)
        if pasted is None:
            return self.generic_visit(node)
        statements, result = pasted
        if statements or result is None:
            raise SyntaxError(f"{self._module.name}: give {text} a statement of its own")
        return result

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        pasted = self._paste(node.value)
        if pasted is None:
            return self.generic_visit(node)
        statements, result = pasted
        return [*statements, ast.Expr(result)] if result and has_effects(result) else statements or [ast.Pass()]

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.stmt]:
        # The callee may work in a variable that is about to be overwritten, unless its old value is still needed.
        first = node.targets[0]
        target = first.id if isinstance(first, ast.Name) and len(node.targets) == 1 and not self._in_try else None
        read = {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
        pasted = self._paste(node.value, (self._own & {target}) - read)
        if pasted is None:
            return self.generic_visit(node)
        statements, result = pasted
        if result is None:
            raise SyntaxError(f"{self._module.name}: {ast.unparse(node.value)} returns nothing")
        if isinstance(result, ast.Name) and result.id == target and target in self._own and not hasattr(result, GLOBAL):
            return statements or [ast.Pass()]
        return [*statements, ast.Assign([self.visit(each) for each in node.targets], result, lineno=0)]

    def _paste(self, node: ast.expr, spare: Iterable[str] = ()) -> tuple[list[ast.stmt], ast.expr | None] | None:
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)) or node.func.id in self._own:
            return None
        found = self._inliner.inlinable(self._module, node.func.id)
        if not found:
            return None
        starred = any(isinstance(each, ast.Starred) for each in node.args)
        if starred or node.keywords or len(node.args) != len(found[1].args.args):
            raise SyntaxError(f"{self._module.name}: {ast.unparse(node)} must give each argument, by position")
        return self._inliner.paste(*found, [self.visit(each) for each in node.args], self._live.difference(spare))


class _Substitution(ast.NodeTransformer):
    def __init__(self, substitutes: dict[str, ast.expr]) -> None:
        self._substitutes = substitutes

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if hasattr(node, GLOBAL) else copy.deepcopy(self._substitutes.get(node.id, node))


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


def _check_pastable(home: Module, function: ast.FunctionDef) -> None:
    parameters = function.args
    if parameters.posonlyargs or parameters.kwonlyargs or parameters.vararg or parameters.kwarg:
        raise SyntaxError(f"{home.name}.{function.name} is inline, so it may have only plain parameters")
    for node in _walk(function.body):
        if isinstance(node, ast.Return):
            if node is not function.body[-1]:
                raise SyntaxError(f"{home.name}.{function.name} is inline, so it may return only at its end")
        elif isinstance(node, _OWN_SCOPE) or (isinstance(node, ast.stmt) and not isinstance(node, _PASTABLE)):
            raise SyntaxError(f"{home.name}.{function.name} is inline, so it may not use {type(node).__name__}")


def _walk(body: Iterable[ast.stmt]) -> Iterable[ast.AST]:
    return (node for statement in body for node in ast.walk(statement))


def _assigned(body: list[ast.stmt]) -> set[str]:
    return {name for node in _walk(body) for name in source.bound_by(node)}


def _locals_of(function: ast.FunctionDef) -> set[str]:
    declared = {name for node in _walk(function.body) if isinstance(node, ast.Global) for name in node.names}
    parameters = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
    return (_assigned(function.body) | parameters) - declared


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _literal(value: int) -> ast.expr:
    """A negative Constant would be written without the brackets that `(-2) ** n` needs."""
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)
