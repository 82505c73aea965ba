"""Inlined code must do what the calls would have done."""

import ast

import pytest

from picosla.toolchain.inline import Inliner
from picosla.toolchain.source import Module

SOURCE = """
def inline(function): return function

@inline
def twice(x):
    return x + x

@inline
def digits(number, base):
    total = 0
    while number:
        total += number % base
        number //= base
    return total

@inline
def nested(total):
    number = digits(total, 3)
    total = digits(total + number, 10)
    return twice(total - number) * 3

@inline
def leaves_early(x):
    if x:
        return 1
    return 2

def clashing_names(number):
    total = digits(number, 10)
    base = digits(total, 2)
    total = nested(number + total)
    number = digits(number, number // 2 + 2)
    return number, total, base, twice(twice(base) - 1)

def call_in_an_expression(x):
    return 1 + digits(x, 2)

def early_return(x):
    y = leaves_early(x)
"""


def expanded(name):
    tree = ast.parse(SOURCE)
    module = Module("example", tree, functions={function.name: function for function in tree.body})
    return ast.unparse(ast.fix_missing_locations(Inliner().expand(module, module.functions[name])))


def test_names_that_clash_keep_their_meanings():
    called, inlined = {}, {}
    exec(SOURCE, called)
    exec(expanded("clashing_names"), inlined)  # alone, so any call left in it would fail
    for number in range(0, 5000, 37):
        assert inlined["clashing_names"](number) == called["clashing_names"](number)


@pytest.mark.parametrize("name", ["call_in_an_expression", "early_return"])
def test_what_cannot_be_inlined_is_refused(name):
    with pytest.raises(SyntaxError):
        expanded(name)
