"""Rewrites viper's `uint` in signed arithmetic, which is all that the compiler knows.

Sums, products and left shifts give the same 32 bits either way. A right shift needs a mask, and the rest is refused.
"""

import ast
import copy

from picosla.toolchain.thumb.lowering import assignments

_SIGN_BLIND = (ast.Add, ast.Sub, ast.Mult, ast.LShift, ast.BitAnd, ast.BitOr, ast.BitXor)


def without_uint(function: ast.FunctionDef) -> ast.FunctionDef:
    result: ast.FunctionDef = _Signed(function).visit(copy.deepcopy(function))
    return result


class _Signed(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef) -> None:
        self._names = {each.arg for each in function.args.args if ast.unparse(each.annotation or each) == "uint"}
        assigned = assignments(function)
        for _ in assigned:  # one local can take its type from another
            self._names |= {name for name, values in assigned.items() if any(map(self._is_unsigned, values))}

    def _is_unsigned(self, node: ast.expr) -> bool:
        match node:
            case ast.BinOp(left=left):
                return self._is_unsigned(left)
            case ast.Name(id=name):
                return name in self._names
        return isinstance(node, ast.Call) and ast.unparse(node.func) == "uint"

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return node.args[0] if ast.unparse(node.func) == "uint" else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        value = ast.BinOp(copy.deepcopy(node.target), node.op, node.value)
        return self.generic_visit(ast.Assign([node.target], value, lineno=0))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, _SIGN_BLIND) or not self._is_unsigned(node):
            return self.generic_visit(node)
        match node:
            case ast.BinOp(op=ast.RShift(), right=ast.Constant(value=int(bits))) if bits > 0:
                self.generic_visit(node)
                return ast.BinOp(node, ast.BitAnd(), ast.Constant((1 << 32 - bits) - 1))
        raise SyntaxError(f"{ast.unparse(node)}: a uint cannot be divided, or shifted right except by a constant")

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if any(map(self._is_unsigned, [node.left, *node.comparators])):
            raise SyntaxError(f"{ast.unparse(node)}: a uint cannot be compared")
        return self.generic_visit(node)
