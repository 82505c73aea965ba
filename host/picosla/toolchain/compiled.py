"""Compiles the linked kernels with numba, and keeps the result in the user's cache."""

import ast
import functools
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import platformdirs
from numba.extending import intrinsic, is_jitted

from picosla.files import replacing
from picosla.toolchain import modules, source
from picosla.toolchain.cache import cached_text, digest
from picosla.toolchain.effects import has_effects
from picosla.toolchain.interpreted import Runtime, host_tree

_PRELUDE = f"import numba\nfrom picosla.toolchain.jit import jit\nfrom {__name__} import ptr8, ptr16, ptr32, signed32\n"
_OUTBOX = f"{source.PACKAGE}.outbox"
_JIT = ast.parse("jit(nogil=True, error_model='numpy')", mode="eval").body


def _pointer_cast(item: Any) -> Any:
    def typed(_context: Any, address: Any) -> Any:
        pointer = numba.types.CPointer(item)

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(pointer))

        return pointer(numba.types.intp), generate

    return intrinsic(typed)


ptr8, ptr16, ptr32 = (_pointer_cast(item) for item in (numba.types.uint8, numba.types.uint16, numba.types.uint32))
signed32 = _pointer_cast(numba.types.int32)


class _SignedLoads(ast.NodeTransformer):
    """Viper loads an `int`. numba would keep the item's unsigned type, and wrap a negative difference."""

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        return ast.Call(ast.Name("numba.int64"), [node], []) if isinstance(node.ctx, ast.Load) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """numba would also compile a function again for each constant that it is called with."""
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id not in ("range", "numba.int64"):
            node.args = [
                ast.Call(ast.Name("numba.int64"), [each], []) if _is_constant(each) else each for each in node.args
            ]
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if has_effects(node.target):
            raise SyntaxError(f"{ast.unparse(node)}: work out the index in a statement of its own")
        loaded = ast.parse(ast.unparse(node.target), mode="eval").body
        return self.generic_visit(ast.Assign([node.target], ast.BinOp(loaded, node.op, node.value), lineno=0))


def _is_constant(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant)


def _numba_text(module_name: str) -> str:
    functions = [
        _SignedLoads().visit(node)
        for node in host_tree(module_name).body
        if isinstance(node, ast.FunctionDef) and source.is_decorated(node, source.VIPER) and node.name != "on_sample"
    ]
    for function in functions:
        function.decorator_list = [_JIT]
    return _PRELUDE + ast.unparse(ast.Module(functions, []))


class CompilingRuntime(Runtime):
    """The kernels' viper functions, and the outbox's, are numba's."""

    def _load(self, name: str, module: ModuleType) -> None:
        super()._load(name, module)
        if name == _OUTBOX or name.startswith(modules.kernel_name("")):
            vars(module).update({key: each for key, each in vars(_compiled(name)).items() if is_jitted(each)})


@functools.cache
def compiled_kernel(scheme_module: str) -> ModuleType:
    """A module of the kernel's functions, except the interrupt handler. Each compiles at its first call."""
    return _compiled(modules.kernel_name(scheme_module))


def _compiled(module_name: str) -> ModuleType:
    text = cached_text(f"numba.{module_name}", lambda: _numba_text(module_name))
    # numba caches only functions that have a file. Its name changes with its text.
    name = f"{module_name.replace('.', '_')}_{digest(text)}"
    path = Path(platformdirs.user_cache_dir("picosla"), "kernels", f"{name}.py")
    with suppress(OSError):  # without the file, each process compiles afresh
        if not path.is_file() or path.read_bytes() != text.encode():
            with replacing(path) as draft:
                draft.write_bytes(text.encode())
                os.utime(draft, (0, 0))  # so that two processes that write it agree on numba's cache
    module = sys.modules[name] = ModuleType(name)
    exec(compile(text, path, "exec"), vars(module))
    return module
