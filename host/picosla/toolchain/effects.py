"""Whether an expression may be moved, repeated or dropped without changing what a program does."""

import ast

# Marks that the inliner leaves on nodes.
GLOBAL = "is_global"  # a name that is not a local, so that a call may change its value
VOLATILE = "is_volatile"  # an access to a hardware register, where even a read can change something

_CASTS = ("int", "uint", "ptr8", "ptr16", "ptr32", "signed32")
_CALCULATIONS = (ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp)
_LOADS = (ast.Subscript, ast.Attribute)


def has_effects(node: ast.AST) -> bool:
    """False only if evaluating it does nothing but read and calculate."""
    return any(
        hasattr(each, VOLATILE) or not (isinstance(each, _CALCULATIONS + _LOADS) or _is_cast(each))
        for each in ast.walk(node)
        if isinstance(each, ast.expr)
    )


def reads_memory(node: ast.AST) -> bool:
    """False only if its value depends on nothing but locals."""
    return has_effects(node) or any(
        isinstance(each, _LOADS) or (isinstance(each, ast.Name) and hasattr(each, GLOBAL) and each.id not in _CASTS)
        for each in ast.walk(node)
    )


def _is_cast(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _CASTS
