"""Rewrites a kernel's function in the few constructs that the compiler knows, and finds a home for each local."""

import ast
import copy
import operator
from collections import Counter
from collections.abc import Callable

WIDTHS = {"ptr8": 1, "ptr16": 2, "ptr32": 4, "signed32": 4}
LOCAL_REGISTERS = (4, 5, 6, 7)

# The Cortex-M0+ cannot divide. Python's division rounds down, and ~(~a // b) is a // b for a negative a.
DIVISION = ast.parse("""
def _divide(top, bottom):
    if bottom <= 0:
        if not bottom:
            return 0
        return _divide(-top, -bottom)
    if top < 0:
        return ~_divide(~top, bottom)
    bit = 1
    while bottom <= top >> 4:
        bottom <<= 4
        bit <<= 4
    while bottom <= top >> 1:
        bottom <<= 1
        bit <<= 1
    quotient = 0
    while bit:
        if top >= bottom:
            top -= bottom
            quotient += bit
        bottom >>= 1
        bit >>= 1
    return quotient

def _remainder(top, bottom):
    return top - _divide(top, bottom) * bottom
""")

_FOLDS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}
_LOOP_WEIGHT = 6  # a local that is used in a loop counts as used this many times


def lowered(function: ast.FunctionDef) -> ast.FunctionDef:
    """No `for`, no augmented assignment, no division, no `int(...)`, and constants worked out."""
    result: ast.FunctionDef = _Lowering(function).visit(copy.deepcopy(function))
    return result


class _Lowering(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef) -> None:
        self._loops = 0
        self._read_outside_their_loops = _names_read_outside_their_loops(function, frozenset())

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        return self.generic_visit(_assign(node.target, ast.BinOp(copy.deepcopy(node.target), node.op, node.value)))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(value))):
                return ast.Constant(-value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if ast.unparse(node.func) == "uint":
            raise SyntaxError(f"{ast.unparse(node)}: in a kernel of its own, write uint(...) & a mask below 2³¹")
        return node.args[0] if ast.unparse(node.func) == "int" else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        match node:
            case ast.BinOp(left=ast.Call(func=ast.Name(id="uint"), args=[wrapping]), op=ast.BitAnd()):
                node.left = wrapping
        self.generic_visit(node)
        if isinstance(node.left, ast.Constant) and isinstance(node.op, ast.Add | ast.Mult):
            node.left, node.right = node.right, node.left
        match node.left, node.op, node.right:
            case ast.Constant(value=int(left)), op, ast.Constant(value=int(right)) if type(op) in _FOLDS:
                return ast.Constant(_FOLDS[type(op)](left, right))
            case ast.BinOp(left=rest, op=ast.Add(), right=ast.Constant() as constant), ast.Add(), other:
                # Constants move to the end of a sum, where they merge and can become part of an address.
                if isinstance(other, ast.Constant):
                    return ast.BinOp(rest, node.op, self.visit(ast.BinOp(constant, node.op, other)))
                return ast.BinOp(ast.BinOp(rest, node.op, other), node.op, constant)
            case _, ast.Mult() | ast.FloorDiv(), ast.Constant(value=int(power)) if power > 0 and not power & power - 1:
                shift = ast.LShift() if isinstance(node.op, ast.Mult) else ast.RShift()
                return ast.BinOp(node.left, shift, ast.Constant(power.bit_length() - 1))
            case _, ast.FloorDiv() | ast.Mod(), _:
                helper = "_divide" if isinstance(node.op, ast.FloorDiv) else "_remainder"
                return ast.Call(ast.Name(helper), [node.left, node.right], [])
        return node

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        """A `while` whose `orelse` holds what is done between two turns, which is where `continue` goes."""
        self.generic_visit(node)
        match node:
            case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="range"), args=given), orelse=[]):
                first, stop, step = [*([ast.Constant(0)] if len(given) == 1 else []), *given, ast.Constant(1)][:3]
            case _:
                raise SyntaxError(f"a kernel can loop only over a range, not {ast.unparse(node.iter)}")
        if not (isinstance(step, ast.Constant) and isinstance(step.value, int)):
            raise SyntaxError(f"the step of {ast.unparse(node.iter)} must be a constant")
        self._loops += 1
        counter, limit, body = ast.Name(name), ast.Name(f"limit {self._loops}"), node.body
        if name in self._read_outside_their_loops or name in assignments(ast.Module(body, [])):
            counter = ast.Name(f"counter {self._loops}")
            body = [_assign(ast.Name(name), counter), *body]
        opening: list[ast.stmt] = [] if isinstance(stop, ast.Constant) else [_assign(limit, stop)]
        test = ast.Compare(counter, [ast.Lt() if step.value > 0 else ast.Gt()], [limit if opening else stop])
        between: list[ast.stmt] = [_assign(counter, ast.BinOp(counter, ast.Add(), step))]
        return [*opening, _assign(counter, first), ast.While(test, body, between)]

    def visit_While(self, node: ast.While) -> ast.AST:
        if node.orelse:
            raise SyntaxError("a kernel's loop cannot have an else")
        return self.generic_visit(node)


def _assign(target: ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign([target], value, lineno=0)


def _names_read_outside_their_loops(node: ast.AST, counting: frozenset[str]) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id} - counting if isinstance(node.ctx, ast.Load) else set()
    body = node.body if isinstance(node, ast.For) else []
    inside = counting | {ast.unparse(node.target)} if isinstance(node, ast.For) else counting
    found = (_names_read_outside_their_loops(c, inside if c in body else counting) for c in ast.iter_child_nodes(node))
    return set().union(*found)


def assignments(node: ast.AST) -> dict[str, list[ast.expr]]:
    """What is assigned to each local."""
    found: dict[str, list[ast.expr]] = {}
    for each in ast.walk(node):
        match each:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                found.setdefault(name, []).append(value)
    return found


class Frame:
    """The busiest locals live in registers, and the rest on the stack."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.arguments = [argument.arg for argument in function.args.args]
        assigned = assignments(function)
        self.widths = {each.arg: WIDTHS.get(ast.unparse(each.annotation or each), 0) for each in function.args.args}
        self.aliases: dict[str, str] = {}  # a pointer that is only ever one argument shares that argument's home
        for name, values in assigned.items():
            match values[0]:
                case ast.Call(func=ast.Name(id=cast), args=[address]) if cast in WIDTHS:
                    self.widths[name] = WIDTHS[cast]
                    source = ast.unparse(address)
                    if len(values) == 1 and source in self.arguments and source not in assigned:
                        self.aliases[name] = source
        uses: Counter[str] = Counter(dict.fromkeys([*self.arguments, *assigned], 0))
        self._count(function, uses, 1)
        names = [name for name, _ in uses.most_common() if name not in self.aliases]
        self.registers = dict(zip(names, LOCAL_REGISTERS, strict=False))
        self.words = {name: word for word, name in enumerate(names[len(LOCAL_REGISTERS) :])}

    def _count(self, node: ast.AST, uses: Counter[str], weight: int) -> None:
        if isinstance(node, ast.Name) and node.id in uses:
            uses[self.aliases.get(node.id, node.id)] += weight
        for child in ast.iter_child_nodes(node):
            self._count(child, uses, weight * _LOOP_WEIGHT if isinstance(node, ast.While) else weight)
