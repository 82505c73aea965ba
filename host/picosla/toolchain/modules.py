"""Makes the modules that run: inlined, and without what only a reader or a type checker needs."""

import ast
import copy
import dataclasses
import functools

from picosla.schemes import SCHEMES
from picosla.toolchain import source
from picosla.toolchain.inline import Inliner, allocate_registers, fold_constants, without_docstring
from picosla.toolchain.source import PACKAGE, Module

HARDWARE = f"{PACKAGE}.hardware"
_TEMPLATE = f"{PACKAGE}.kernel"
_TEMPLATE_SCHEME = f"{PACKAGE}.schemes.lrp"
_VIPER = "micropython.viper"


def kernel_name(scheme_module: str) -> str:
    return f"{_TEMPLATE}_{scheme_module}"


def module_names() -> list[str]:
    kernels = sorted({kernel_name(scheme.kernel) for scheme in SCHEMES.values() if scheme.kernel})
    return [name for name in source.module_paths() if name not in (_TEMPLATE, source.DIALECT)] + kernels


@functools.cache
def linked(name: str, *, for_board: bool) -> str:
    """The module's text, or "" if all of it was inlined elsewhere.

    The two forms differ only in that the board's has the hardware's register accesses written in.
    """
    if name == f"{PACKAGE}.build":
        revisions = {name: scheme.revision for name, scheme in SCHEMES.items()}
        return f"BUILD = {source.build_id()!r}\nREVISIONS = {revisions!r}\n"
    module = _kernel_for(name) if name.startswith(f"{_TEMPLATE}_") else source.parse(name)
    inliner = Inliner(opaque=None if for_board else HARDWARE)
    body = [each for statement in module.tree.body for each in _link(module, statement, inliner)]
    if name.startswith(f"{_TEMPLATE}_"):
        body = _callees(module, inliner) + body
    tree = ast.Module(_without_unused_imports(body), [])
    tree = _Stripper().visit(tree)
    if for_board:
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef) and source.is_decorated(node, _VIPER):
                allocate_registers(_BinaryOnly().visit(node))
    text = ast.unparse(ast.fix_missing_locations(tree))
    return text + "\n" if text else ""


def _kernel_for(name: str) -> Module:
    template = source.parse(_TEMPLATE)
    scheme = f"{PACKAGE}.schemes.{name.removeprefix(f'{_TEMPLATE}_')}"
    imports = {
        local: (scheme if home == _TEMPLATE_SCHEME else home, there)
        for local, (home, there) in template.imports.items()
    }
    return dataclasses.replace(template, imports=imports)


def _link(module: Module, statement: ast.stmt, inliner: Inliner) -> list[ast.stmt]:
    match statement:
        case ast.Expr(value=ast.Constant()) | ast.Assign(targets=[ast.Name(id="__all__")]):
            return []
        case ast.ImportFrom(module="typing" | source.DIALECT):
            return []
        case ast.FunctionDef() if source.is_decorated(statement, "inline"):
            return []
        case ast.FunctionDef() if source.is_decorated(statement, _VIPER) and ".schemes." in module.name:
            return []  # it moves to the kernel
        case ast.FunctionDef():
            return [inliner.expand(module, statement)]
        case ast.ClassDef():
            linked_class = copy.copy(statement)
            members = [each for member in statement.body for each in _link(module, member, inliner)]
            linked_class.body = members or [ast.Pass()]
            return [linked_class]
    return [] if source.defined_constant(statement) else [fold_constants(module, statement)]


def _callees(kernel: Module, inliner: Inliner) -> list[ast.stmt]:
    """A scheme's own viper functions, so that a kernel is one module that numba can compile whole."""
    copied: dict[str, ast.stmt] = {}
    while waiting := [
        (name, home, function)
        for name, (home, function) in inliner.called.items()
        if name not in copied and home.name not in (kernel.name, HARDWARE)
    ]:
        for name, home, function in waiting:
            copied[name] = inliner.expand(home, function)
    return list(copied.values())


def _without_unused_imports(body: list[ast.stmt]) -> list[ast.stmt]:
    stripped = _Stripper().visit(ast.Module(copy.deepcopy(body), []))
    used = {node.id for node in ast.walk(stripped) if isinstance(node, ast.Name)}
    for statement in body:
        if isinstance(statement, ast.ImportFrom):
            statement.names = [alias for alias in statement.names if (alias.asname or alias.name) in used]
    return [statement for statement in body if getattr(statement, "names", True)]


class _BinaryOnly(ast.NodeTransformer):
    """Viper's `-x` and `~x` overwrite `x` if it is in a register, so they become `0 - x` and `-1 - x`."""

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub | ast.Invert) and not isinstance(node.operand, ast.Constant):
            return ast.BinOp(ast.Constant(0 if isinstance(node.op, ast.USub) else -1), ast.Sub(), node.operand)
        return node


class _Stripper(ast.NodeTransformer):
    """Drops docstrings and annotations, except viper's, which are its types, and splits multiple assignments."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.body = without_docstring(node.body)
        if not source.is_decorated(node, _VIPER):
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
            node.returns = None
        elif isinstance(node.returns, ast.Constant):
            node.returns = None
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.Assign]:
        """`a, b = c, d` is unparsed with brackets, and MicroPython then allocates the tuple."""
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                read = [{ast.unparse(part) for part in ast.walk(value)} for value in values]
                if not any(ast.unparse(each) in later for at, each in enumerate(targets) for later in read[at + 1 :]):
                    return [ast.Assign([each], value, lineno=0) for each, value in zip(targets, values, strict=True)]
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return ast.Assign([node.target], node.value, lineno=0) if node.value else None
