"""Links the firmware: pastes constants and inline functions in, and drops docstrings and annotations."""

import ast
import copy
import dataclasses
import functools
import re

from picosla.schemes import SCHEMES
from picosla.toolchain import source
from picosla.toolchain.inline import Inliner, allocate_registers, without_docstring
from picosla.toolchain.source import PACKAGE, VIPER, Module
from picosla.toolchain.thumb.compiler import thumb_module
from picosla.toolchain.thumb.unsigned import without_uint

_TEMPLATE = f"{PACKAGE}.kernel"
_TEMPLATE_SCHEME = f"{PACKAGE}.schemes.lrp"
_VIPER_TYPES = ("int", "uint", "bool", "ptr8", "ptr16", "ptr32", "signed32")
_OWN_KERNEL = re.compile(rf"{PACKAGE}\.schemes\.\w+\.kernel")
_THUMB_COPIES = {f"{_TEMPLATE}_adaptive"}  # copies of the template that make too many calls for viper


def kernel_name(scheme_module: str) -> str:
    """A kernel is a module that holds all the viper code of a scheme, so that numba can compile it whole.

    It is the `kernel.py` in the scheme's folder if there is one, or else the scheme's copy of the template.
    """
    own = f"{PACKAGE}.schemes.{scheme_module}.kernel"
    return own if own in source.module_paths() else f"{_TEMPLATE}_{scheme_module}"


def module_names() -> list[str]:
    kernels = sorted({kernel_name(scheme.kernel) for scheme in SCHEMES.values() if scheme.kernel})
    return [name for name in source.module_paths() if name not in (_TEMPLATE, source.DIALECT)] + kernels


@functools.cache
def linked(name: str, *, for_board: bool) -> str:
    """The module's text, or "" if all of it was pasted elsewhere.

    The board's form has the hardware's register accesses pasted in. The host's form calls the emulator for them.
    """
    if name == f"{PACKAGE}.build":
        revisions = {name: scheme.revision for name, scheme in SCHEMES.items()}
        return f"BUILD = {source.build_id()!r}\nREVISIONS = {revisions!r}\n"
    from_template = name.startswith(f"{_TEMPLATE}_")
    module = _kernel_for(name) if from_template else source.parse(name)
    inliner = Inliner(module, for_board=for_board, self_contained=from_template or bool(_OWN_KERNEL.fullmatch(name)))
    body = [each for statement in module.tree.body for each in _link(module, statement, inliner)]
    body = _copies(inliner) + body
    tree = ast.Module(_without_unused_imports(body), [])
    tree = _Stripper().visit(tree)
    if for_board and name not in _THUMB_COPIES:
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef) and source.is_decorated(node, VIPER):
                allocate_registers(_PlainPointers().visit(_BinaryOnly().visit(node)))
    text = ast.unparse(ast.fix_missing_locations(_NoTuples().visit(tree)))
    return text + "\n" if text else ""


def board_text(name: str) -> str:
    """What mpy-cross compiles. Some kernels are machine code already. A scheme's own cannot reach the hardware."""
    if name in _THUMB_COPIES:
        tree = ast.parse(linked(name, for_board=True))
        functions = [without_uint(node) for node in tree.body if isinstance(node, ast.FunctionDef)]
        return thumb_module(functions, source.parse(_TEMPLATE).functions, handlers=["on_sample"])
    if not _OWN_KERNEL.fullmatch(name):
        return linked(name, for_board=True)
    functions = [node for node in ast.parse(linked(name, for_board=False)).body if isinstance(node, ast.FunctionDef)]
    return thumb_module(functions, [each for each in source.parse(name).functions if not each.startswith("_")])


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
        case ast.FunctionDef() if source.is_decorated(statement, VIPER) and _moves_to_kernel(module):
            return []
        case ast.FunctionDef():
            return [inliner.expand(module, statement)]
        case ast.ClassDef():
            linked_class = copy.copy(statement)
            members = [each for member in statement.body for each in _link(module, member, inliner)]
            linked_class.body = members or [ast.Pass()]
            return [linked_class]
    return [] if source.defined_constant(statement) else [inliner.fold(statement)]


def _moves_to_kernel(module: Module) -> bool:
    return ".schemes." in module.name and not _OWN_KERNEL.fullmatch(module.name)


def _copies(inliner: Inliner) -> list[ast.stmt]:
    """The viper functions of other modules that a kernel calls, and those that they call in turn."""
    copied: dict[str, ast.stmt] = {}
    while waiting := [alias for alias in inliner.copies if alias not in copied]:
        for alias in waiting:
            copied[alias] = function = inliner.expand(*inliner.copies[alias])
            function.name = alias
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


class _PlainPointers(ast.NodeTransformer):
    """Viper has no `signed32`, and needs none: it loads every word as a signed `int`."""

    def visit_Name(self, node: ast.Name) -> ast.Name:
        return ast.Name("ptr32", ast.Load()) if node.id == "signed32" else node


class _Stripper(ast.NodeTransformer):
    """Drops docstrings and annotations, except viper's own types. To viper, an argument with none is an object."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.body = without_docstring(node.body)
        kept = _VIPER_TYPES if source.is_decorated(node, VIPER) else ()
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg) and getattr(argument.annotation, "id", "") not in kept:
                argument.annotation = None
        if getattr(node.returns, "id", "") not in kept:
            node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return ast.Assign([node.target], node.value, lineno=0) if node.value else None


class _NoTuples(ast.NodeTransformer):
    """`a, b = c, d` would be written out as `a, b = (c, d)`, for which MicroPython allocates a tuple.

    Without the brackets it does not, for two or three values. Locals that do not depend on one another are
    assigned one at a time, which works for any number.
    """

    _has_plain_locals = False

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        sharing = ast.Global | ast.Nonlocal | ast.Lambda | ast.FunctionDef | ast.Try
        before = self._has_plain_locals
        self._has_plain_locals = not any(isinstance(each, sharing) for each in ast.walk(node) if each is not node)
        self.generic_visit(node)
        self._has_plain_locals = before
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.Assign]:
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=[_, _, *_] as values)):
                read = [{part.id for part in ast.walk(value) if isinstance(part, ast.Name)} for value in values]
                independent = all(
                    isinstance(target, ast.Name) and not any(target.id in later for later in read[at + 1 :])
                    for at, target in enumerate(targets)
                )
                if self._has_plain_locals and independent and not any(isinstance(v, ast.Starred) for v in values):
                    return [ast.Assign([each], value, lineno=0) for each, value in zip(targets, values, strict=True)]
                node.value = ast.Name(ast.unparse(node.value)[1:-1])
        return node
