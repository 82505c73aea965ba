"""From the text of a plant file's formulas to the program that the board is sent. The text itself never is."""

import ast
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from picosla.errors import InputError
from picosla.plants.inputs import Input
from picosla.plants.steps import FUNCTIONS, Term, condition, given, program, take, term
from picosla.tables.formula import Formula, parse

KEYS = ("reading", "valid", "limit", "trigger", "context")
RESULTS = ("reading", "valid", "limit", "margin", "trigger", "context")  # as picosla_fw/apparatus.py has them

_LARGEST = 3e38
_OPERATORS: dict[type[ast.AST], Callable[[Term, Term], Term]] = {
    ast.Add: Term.__add__,
    ast.Sub: Term.__sub__,
    ast.Mult: Term.__mul__,
    ast.Div: Term.__truediv__,
    ast.FloorDiv: lambda a, b: take("floor", a / b),
    ast.Mod: lambda a, b: a - b * take("floor", a / b),
    ast.Pow: FUNCTIONS["pow"],
    ast.Lt: lambda a, b: take("<", a, b),
    ast.LtE: lambda a, b: take("<=", a, b),
    ast.Gt: lambda a, b: take("<", b, a),
    ast.GtE: lambda a, b: take("<=", b, a),
    ast.Eq: lambda a, b: take("==", a, b),
    ast.NotEq: lambda a, b: take("not", take("==", a, b)),
}


def compile_formulas(
    texts: Mapping[str, str | None], on_pins: Sequence[Input], returned: Collection[str] | None, average: int
) -> dict[str, Any]:
    """`returned` has the names that `measure` returns, or is None if only a reading can tell."""
    values = {each.name.lower(): each.in_units(given(each.name.lower()), average) for each in on_pins}
    logged = list(values.values())
    terms: dict[str, Term] = {}
    if returned is not None:
        _check_names(texts, [*values, *returned], has_code=bool(returned))
    for key in KEYS:
        if (text := texts.get(key)) is not None:
            try:
                terms[key] = _term_of(key, text, values, returned)
                _check(key, terms[key], {each.name.lower() for each in on_pins if each.analog})
            except RecursionError:
                raise InputError(f"{key}: the formula is nested too deeply") from None
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
            terms[key] = condition(terms[key]) if key in ("valid", "trigger") else terms[key]
        values.setdefault("reading", terms.get("reading") or given("reading"))
    results = terms | {"reading": values["reading"], "margin": _margin(terms["limit"]) if "limit" in terms else None}
    try:
        return program([*map(results.get, RESULTS), *logged])
    except RecursionError:
        raise InputError("the formulas are nested too deeply; do such work in a FILE.py") from None


def _check_names(texts: Mapping[str, str | None], inputs: Sequence[str], *, has_code: bool) -> None:
    """Name every input that is lacking, and not only the first."""
    lacking: dict[str, str] = {}
    for key, text in texts.items():
        with suppress(InputError, RecursionError):  # `_term_of` tells of any other mistake
            nodes = _operands_within(parse(text)) if isinstance(text, str) else []
            for name in (node.id for node in nodes if isinstance(node, ast.Name)):
                if name not in (*inputs, *FUNCTIONS, "e", "pi", "reading"):
                    lacking.setdefault(name, key)
    if lacking:
        uses = ", and ".join(f"{key} uses {name!r}" for name, key in lacking.items())
        raise InputError(
            f"{uses}, but the inputs are only {', '.join(inputs) or 'none'}. Add a line under [inputs] for each: "
            f"{', '.join(f'`{name} = PIN`' for name in lacking)}. GP26 to GP28 read volts, and other pins read 0 or 1"
            + ". Or have measure() return it"
            * has_code
        )


def _term_of(key: str, text: Any, values: Mapping[str, Term], returned: Collection[str] | None) -> Term:
    if not isinstance(text, str):
        raise InputError(f"a formula is text, not {text!r}")
    if returned is None:
        returned = {node.id for node in ast.walk(parse(text)) if isinstance(node, ast.Name)} - {"e", "pi"}
    known = {name: given(name) for name in returned} | dict(values)
    formula = Formula(text, list(known), logic=True)
    if not formula.used:
        raise InputError("the formula uses no input, so it could never change")
    return _convert(formula.tree, known)


def _convert(node: ast.expr, known: Mapping[str, Term]) -> Term:
    if not any(isinstance(each, ast.Name) and each.id in known for each in _operands_within(node)):
        value = float(Formula(ast.unparse(node), ())({}))
        if not abs(value) < _LARGEST:
            raise InputError(f"{ast.unparse(node)} is not a number that a board can hold")
        return term(value)
    match node:
        case ast.Name(id=name):
            return known[name]
        case ast.UnaryOp(op=operator, operand=operand):
            return _convert(operand, known) * -1 if isinstance(operator, ast.USub) else _convert(operand, known)
        case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
            a, b = _convert(left, known), _convert(right, known)
            if a.is_condition and b.constant == 0 and isinstance(op, ast.Eq | ast.NotEq):  # `Formula` writes logic so
                return a if isinstance(op, ast.NotEq) else take("not", a)
            return _OPERATORS[type(op)](a, b)
        case ast.Call(func=ast.Name(id=name), args=arguments):
            if name not in FUNCTIONS:
                raise InputError(f"a board has no {name}; its functions are {', '.join(FUNCTIONS)}")
            operands = [_convert(each, known) for each in arguments]
            if name in ("min", "max") and all(each.is_condition for each in operands):
                return reduce(lambda a, b: take("and" if name == "min" else "or", a, b), operands)
            return FUNCTIONS[name](*operands)
    raise AssertionError("`Formula` admits nothing else")


def _operands_within(node: ast.expr) -> list[ast.AST]:
    functions = {each.func for each in ast.walk(node) if isinstance(each, ast.Call)}
    return [each for each in ast.walk(node) if each not in functions]


def _check(key: str, value: Term, analog: Collection[str]) -> None:
    if key == "limit" and not value.is_condition:
        raise InputError('it must be a condition that holds while all is well, like "heat < 2.5"')
    if key in ("valid", "trigger") and _wavers(value, analog):
        raise InputError('it must be a condition, like "forward > 0.2"')
    if key == "context" and _wavers(value, analog):
        raise InputError('noise would make every reading a new context; round it, like "round(band * 10)"')


def _wavers(value: Term, analog: Collection[str]) -> bool:
    """Whether the noise of an analog input reaches it."""
    if value.step in ("given", "constant"):
        return value.operands[0] in analog
    if value.is_condition or value.step in ("floor", "round"):
        return False
    return any(_wavers(each, analog) for each in value.operands)


def _margin(limit: Term, *, relative: bool = False) -> Term | None:
    """Positive within the limit. Where there are several, each is a share of its own bound, so that they compare."""
    if limit.step in ("<", "<="):
        low, high = limit.operands
        bound = abs(high.constant or low.constant or 0)
        return (high - low) * (1 / bound) if relative and bound and math.isfinite(1 / bound) else high - low
    if limit.step == "not":
        inner = _margin(limit.operands[0], relative=relative)
        return None if inner is None else -inner
    margins = [_margin(each, relative=True) for each in limit.operands] if limit.step in ("and", "or") else []
    found = [each for each in margins if each is not None]
    if len(found) == 2:
        return take("min" if limit.step == "and" else "max", *found)
    return found[0] if found and limit.step == "and" else None
