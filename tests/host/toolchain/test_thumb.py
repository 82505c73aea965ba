"""The Thumb compiler against CPython, on random programs."""

import ast
import random

import pytest

from picosla.board.deploy import Repl
from picosla.toolchain.board_files import _compile
from picosla.toolchain.memory import POINTER_CASTS, Buffer
from picosla.toolchain.thumb.compiler import thumb_module
from picosla.toolchain.thumb.unsigned import without_uint

NAMES = "abcdefg"  # more than there are registers
CONSTANTS = (0, 1, 3, 7, 8, 31, 32, 255, 256, 257, 510, 511, 1024, 1395, 4097, 32767, -1, -8, -255, -300, -4096)
HELPER = """
def helper(base, first, second, third):
    signed32(base)[1] += 1
    return (first - second ^ third) % 30011
"""


def expression(chance, depth):
    """Its value stays within 16 bits, and what is worked out on the way within 32."""
    if not depth or chance.random() < 0.1:
        return chance.choice([*NAMES, *NAMES, *(f"({value})" for value in CONSTANTS)])
    x, y, z = (expression(chance, depth - 1) for _ in range(3))
    return chance.choice(
        [
            *(f"(({x} {operator} {y}) >> 1)" for operator in "+-"),
            *(f"({x} {operator} {y})" for operator in "&|^"),
            *(f"int({x} {operator} {y})" for operator in ("<", "<=", "==", "!=", ">", ">=")),
            f"({x} * ({y} >> 2) >> 14)",
            f"({x} // ({y} | 1))",
            f"({x} % ({y} | 1))",
            f"({x} // 16)",
            f"(({x} << ({y} & 7)) >> 7)",
            f"({x} >> ({y} & 15))",
            f"(~{x} - -{y} >> 1)",
            f"(uint({x} * 741103597 + 5) & 32767)",
            f"({x} if not {y} or {z} > 3 and {x} else {z})",
            f"int({x} < {y} and not {z})",
            f"words[({x} & 15) + {chance.choice([0, 5, 40])}]",
            f"words[{chance.choice([1, 31, 32, 63])}]",
            f"(ptr8(base)[{x} & 127] + ptr16(base + 8)[{y} & 31] >> 2)",
            f"helper(base, {x}, {y}, {z})",
        ]
    )


def block(chance, depth, indent, looping=False):
    lines = []
    for _ in range(chance.randint(1, 3)):
        name, value = chance.choice(NAMES), expression(chance, chance.randint(1, 3))
        simple = [f"{name} = {value}", f"{name} ^= {value}", f"{name} = {name} >> ({chance.choice(NAMES)} & 7)"]
        simple += [f"words[({name} & 31) + 20] = {value}", f"ptr8(base)[{chance.choice([8, 12, 16])}] = {value} & 127"]
        simple += [f"if {value} > 9: {word}" for word in ("break", "continue") * looping] + [
            f"if {value} == 3: return a"
        ]
        kind = chance.randrange(4) if depth else 0
        if kind == 1:
            lines += [f"{indent}if {value}:", block(chance, depth - 1, indent + " ", looping), f"{indent}else:"]
        elif kind == 2:
            lines.append(f"{indent}for {name} in range({chance.choice(['3', 'b & 3', '2, a & 7', '4, -1, -2'])}):")
        lines.append(
            block(chance, depth - 1, indent + " ", looping or kind == 2)
            if kind in (1, 2)
            else indent + chance.choice(simple)
        )
    return "\n".join(lines)


def program(seed):
    opening = f"def f{seed}(base, a, b) -> int:\n words = signed32(base)\n" + "".join(
        f" {name} = a - 9\n" for name in "cdefg"
    )
    return f"{opening}{block(random.Random(seed), 3, ' ')}\n return {' + '.join(NAMES)}\n"


def test_the_chip_gets_what_cpython_does(image):
    from picosla.targets.chip import Chip

    text, names = HELPER + "".join(map(program, range(40))), [f"f{seed}" for seed in range(40)]
    module = _compile("programs.py", thumb_module(ast.parse(text).body, names))
    calls = f"[(globals()[name](memory.address, 1234, b), sum(memory.octets)) for name in {names} for b in (-77, 6)]"
    repl = Repl(Chip(image, {"programs.mpy": module}))
    repl.execute("from programs import *\nimport uctypes\nclass memory:\n octets = bytearray(256)")
    repl.execute("memory.address = uctypes.addressof(memory.octets)")
    here = {**POINTER_CASTS, "uint": lambda value: value & 0xFFFFFFFF, "memory": Buffer(256)}
    exec(text, here)
    assert repl.evaluate(calls) == eval(calls, here)


@pytest.mark.parametrize(
    "line",
    ["a = 1.5", "a = a / 2", "a = 0 < a < 2", "a = a or 3", "a = a[0]", "a = uint(a) >> 1", "a, b = 1, 2", "a = c"],
)
def test_what_it_does_not_know_is_refused(line):
    with pytest.raises(SyntaxError, match="kernel"):
        thumb_module(ast.parse(f"def f(a):\n {line}").body, ["f"])


def test_a_uint_is_shifted_without_its_sign():
    (function,) = ast.parse("def f(a):\n b = uint(a * 3)\n c = b ^ 1\n c >>= 17\n return c + (a >> 17)").body
    names = {}
    exec(ast.unparse(ast.fix_missing_locations(without_uint(function))), names)
    assert names["f"](-5) == ((-15 % 2**32 ^ 1) >> 17) - 1


@pytest.mark.parametrize("line", ["a = uint(a) // 3", "a = uint(a) >> a", "a = int(uint(a) < 3)"])
def test_what_would_need_an_unsigned_instruction_is_refused(line):
    with pytest.raises(SyntaxError, match="a uint cannot"):
        without_uint(ast.parse(f"def f(a):\n {line}").body[0])
