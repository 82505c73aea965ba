"""Evaluating a user's formula over whole arrays. It can do arithmetic and nothing else."""

import ast
import sys
import warnings
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any

import numpy as np
from simpleeval import SimpleEval

from picosla.errors import InputError
from picosla.tables.table import Floats

MAX_LENGTH = 4000
MAX_DEPTH = 200

_CONSTANTS = {"pi": np.pi, "e": np.e}
_ONE_ARGUMENT = (
    *("abs", "sign", "floor", "ceil", "round", "sqrt", "exp", "log", "log2", "log10"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "sinc"),
)
# Each has the numbers of arguments that it takes. numpy would overwrite an extra argument with its result.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], range]] = {
    **{name: (getattr(np, name), range(1, 2)) for name in _ONE_ARGUMENT},
    **{name: (getattr(np, name), range(2, 3)) for name in ("atan2", "hypot", "pow")},
    "ln": (np.log, range(1, 2)),
    "min": (lambda *values: reduce(np.minimum, values), range(2, MAX_LENGTH)),
    "max": (lambda *values: reduce(np.maximum, values), range(2, MAX_LENGTH)),
    "clip": (np.clip, range(3, 4)),
    "where": (np.where, range(3, 4)),
}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: lambda a, b: 1.0 * (a < b),
    ast.LtE: lambda a, b: 1.0 * (a <= b),
    ast.Gt: lambda a, b: 1.0 * (a > b),
    ast.GtE: lambda a, b: 1.0 * (a >= b),
    ast.Eq: lambda a, b: 1.0 * (a == b),
    ast.NotEq: lambda a, b: 1.0 * (a != b),
}
# Python's ^ binds more loosely than +, so it must become ** before parsing.
_SPELLINGS = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "π": "pi"})


class Formula:
    """A formula that is checked once, and then evaluated for numbers or arrays.

    `names` are its variables, in lower case, and `used` holds those that it mentions.
    With `logic` it may also use and, or, not and chains like 1 < x < 2, each of which gives 0 or 1.
    """

    def __init__(self, text: str, names: Collection[str], *, logic: bool = False) -> None:
        self._text, self.tree = text, parse(text)
        if logic:
            try:
                self.tree = _Logic().visit(self.tree)
            except RecursionError:
                raise InputError("the formula is nested too deeply") from None
        _check(self.tree, [*_CONSTANTS, *names], depth=0)
        self.used = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name) and node.id in names}
        self._evaluator = SimpleEval(_OPERATORS, {name: function for name, (function, _) in _FUNCTIONS.items()})

    @np.errstate(all="ignore")
    def __call__(self, variables: Mapping[str, Any]) -> Any:
        """NaN or infinite where it is undefined or overflows."""
        self._evaluator.names = {**_CONSTANTS, **variables}
        return self._evaluator.eval(self._text, previously_parsed=self.tree)


class _Logic(ast.NodeTransformer):
    """Rewrites logic as arithmetic."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        tests: list[ast.expr] = [
            ast.Compare(self.visit(each), [ast.NotEq()], [ast.Constant(0)]) for each in node.values
        ]
        return ast.Call(ast.Name("min" if isinstance(node.op, ast.And) else "max"), tests, [])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return ast.Compare(self.visit(node.operand), [ast.Eq()], [ast.Constant(0)])
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            # The middle is evaluated twice, so it may only be a name.
            case ast.Compare(left=low, ops=[first, second], comparators=[ast.Name() as middle, high]):
                sides: list[ast.expr] = [ast.Compare(low, [first], [middle]), ast.Compare(middle, [second], [high])]
                return self.visit_BoolOp(ast.BoolOp(ast.And(), sides))
        return self.generic_visit(node)


def evaluate(formula: str, variables: Mapping[str, Floats]) -> Floats:
    """The formula at every point; NaN or infinite where it is undefined or overflows."""
    values = Formula(formula, variables)(variables)
    return np.broadcast_arrays(np.asarray(values, dtype=np.float64), *variables.values())[0]


def parse(formula: str) -> ast.expr:
    if len(formula) > MAX_LENGTH:
        raise InputError(f"a formula has at most {MAX_LENGTH} characters, not {len(formula)}")
    text = " ".join(formula.lower().translate(_SPELLINGS).split())
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as cause:
        raise InputError(
            f"cannot read the formula {formula[:80]!r}: {getattr(cause, 'msg', 'it is too complex')}. "
            "Write products with * and powers with ^, as in 7*x^2"
        ) from None


def _check(node: ast.expr, names: Collection[str], *, depth: int) -> None:
    """Refuse all but arithmetic. Numbers become floats, since a huge power of an integer would never finish."""
    if depth > MAX_DEPTH:
        raise InputError(f"the formula is nested more than {MAX_DEPTH} operations deep")
    operands: list[ast.expr] = []
    match node:
        case ast.Constant(value=int() | float() as value):
            node.value = float(value) if value <= sys.float_info.max else np.inf
        case ast.Name(id=name):
            if name not in names:
                raise InputError(f"the formula uses {name!r}, but here it has only {', '.join(names)}")
        case ast.UnaryOp(op=operator, operand=operand) if type(operator) in _OPERATORS:
            operands = [operand]
        case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]) if (
            type(op) in _OPERATORS
        ):
            operands = [left, right]
        case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
            if name not in _FUNCTIONS:
                raise InputError(f"the formula calls {name!r}; the functions are {', '.join(_FUNCTIONS)}")
            counts = _FUNCTIONS[name][1]
            if len(operands) not in counts:
                wanted = f"{counts.start}{' or more' if len(counts) > 1 else ''}"
                raise InputError(f"{name} takes {wanted} argument(s), not {len(operands)}")
        case _:
            raise InputError(
                "a formula has only numbers (with decimal points), names, arithmetic, single comparisons "
                "and functions; for a choice, write where(x < 1, a, b)"
            )
    for operand in operands:
        _check(operand, names, depth=depth + 1)
