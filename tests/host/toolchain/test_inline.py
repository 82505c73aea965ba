"""Pasted code must do what the calls would have done, or be refused."""

import builtins
import random
from types import ModuleType

import pytest

from picosla.toolchain import modules
from picosla.toolchain.interpreted import Runtime

HEAD = "from picosla_fw.dialect import const, inline, micropython\n"
BUMP = """
@micropython.viper
def bump(s):
    s[0] = (s[0] * 5 + 1) % 251
    return s[0]
"""
KERNEL = "schemes.toy.kernel"


def unpasted(sources):
    """The kernel as Python itself runs it, with every call a call."""

    def load(name, *_):
        short = name.removeprefix("picosla_fw.")
        if short not in sources:
            return builtins.__import__(name, fromlist=["*"])
        module = ModuleType(name)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": load}
        exec(sources[short], vars(module))
        return module

    return load(KERNEL)


def assert_pasting_changes_nothing(add_firmware, sources):
    sources = {name: HEAD + text for name, text in sources.items()}
    add_firmware(sources)
    pasted, called = Runtime(None).module(f"picosla_fw.{KERNEL}"), unpasted(sources)
    for seed in (1, 2, 7):
        ours, theirs = [seed, 3, 5, 7], [seed, 3, 5, 7]
        assert (pasted.main(ours, seed, 4), ours) == (called.main(theirs, seed, 4), theirs), sources


def kernel(helpers, *lines):
    return f"{BUMP}\n{helpers}\n@micropython.viper\ndef main(s, a, b):\n    " + "\n    ".join(lines)


@pytest.mark.parametrize(
    ("helpers", "lines"),
    [
        ("@inline\ndef square(x): return x * x", ["a = square(bump(s))", "return a"]),
        ("@inline\ndef second(x, y): return y", ["a = second(bump(s), b)", "return a"]),
        ("@inline\ndef less(x, y): return y - x", ["a = less(bump(s), bump(s))", "return a"]),
        ("@inline\ndef late(s, x): return bump(s) + x", ["a = late(s, s[0])", "return a"]),
        ("@inline\ndef step(s): return bump(s)", ["step(s)"]),
        ("@inline\ndef sum(x):\n    a = x + 1\n    return a", ["a = c = sum(b)", "return a, c"]),
        ("@inline\ndef f(x):\n    a = x\n    a_ = 9\n    return a - a_", ["a_ = 1", "b = f(a)", "return a_, b"]),
        ("K = const(-2)\n@inline\ndef f(x): return K ** 2 + x", ["K = 5", "return f(K)"]),
        ("", ["s[a & 3], b = 0, s[a % 4]", "a, b = b, a", "return a, b"]),
    ],
    ids=["repeated", "dropped", "order", "stale load", "unused", "two targets", "renaming", "shadow", "tuples"],
)
def test_known_traps(add_firmware, helpers, lines):
    assert_pasting_changes_nothing(add_firmware, {KERNEL: kernel(helpers, *lines)})


def test_private_helpers_of_one_name_stay_apart(add_firmware):
    part = "@micropython.viper\ndef _help(x): return x + {0}\n@inline\ndef {1}(x): return _help(x)\n"
    imports = "from picosla_fw.schemes.toy.left import left\nfrom picosla_fw.schemes.toy.right import right\n"
    sources = {"schemes.toy.left": part.format(10, "left"), "schemes.toy.right": part.format(200, "right")}
    sources[KERNEL] = kernel(imports + part.format(3000, "own"), "return left(a), right(a), own(a)")
    assert_pasting_changes_nothing(add_firmware, sources)


@pytest.mark.parametrize(
    ("helpers", "line", "words"),
    [
        ("@inline\ndef f(x):\n    x += 1\n    return x", "return 1 + f(a)", "statement of its own"),
        ("@inline\ndef f(x): return x * x", "return 1 + f(bump(s))", "statement of its own"),
        ("@inline\ndef f(x):\n    if x:\n        return 1\n    return 2", "a = f(a)", "only at its end"),
        ("@inline\ndef f(x): return x", "a = f(a, y=b)", "by position"),
        ("@inline\ndef f(x): return x", "a = f", "only be called"),
        ("@inline\ndef f(x): return [x for x in x]", "a = f(s)", "may not use"),
        ("@inline\ndef f(x):\n    bump = x", "f(bump(s))", "hides the global bump"),
        ("from picosla_fw.other import f", "a = f(a)", "LIMIT does not mean"),
        ("from picosla_fw.other import plain", "a = plain(a)", "neither viper nor inline"),
    ],
)
def test_what_cannot_be_pasted_is_refused(add_firmware, helpers, line, words):
    other = "LIMIT = 3\n@inline\ndef f(x): return x + LIMIT\ndef plain(x): return x"
    add_firmware({KERNEL: HEAD + "LIMIT = 4\n" + kernel(helpers, line), "other": HEAD + other})
    with pytest.raises(SyntaxError, match=words):
        modules.linked(f"picosla_fw.{KERNEL}", for_board=True)


def test_a_register_is_read_even_if_its_value_is_unused(add_firmware):
    add_firmware({KERNEL: HEAD + kernel("from picosla_fw.hardware import take_sample", "take_sample()")})
    assert modules.linked(f"picosla_fw.{KERNEL}", for_board=True).count("ptr32(") == 1


class Program:
    """Random modules whose functions share a few names, change the list `s`, and call those written before."""

    NAMES = ("a", "b", "a_", "node", "K")

    def __init__(self, seed):
        self.chance, self.formulas, self.all = random.Random(seed), [], []
        self.sources, imports = {}, ""
        for module in ("left", "right", "kernel"):
            helper = BUMP.replace("bump", "_bump").replace("* 5", f"* {len(module)}")
            text = f"{imports}K = const({self.chance.randint(-9, 9)})\n{helper}"
            for number in range(3):
                name = f"{module}_{number}"
                text += self.function(name)
                imports += f"from picosla_fw.schemes.toy.{module} import {name}\n"
            self.sources[f"schemes.toy.{module}"] = text
        known = ["a", "b"]
        lines = [self.statement(known, ["a", "b", "a_", "node"]) for _ in range(5)]
        self.sources[KERNEL] += "@micropython.viper\ndef main(s, a, b):\n" + "".join(lines) + f"    return {known}\n"
        self.sources[KERNEL] = self.sources[KERNEL].replace("'", "")

    def function(self, name):
        own = self.chance.sample(self.NAMES, 3)
        known = own[:2]
        head = f"@{self.chance.choice(['inline'] * 4 + ['micropython.viper'])}\ndef {name}(s, {', '.join(known)}):\n"
        body = "".join(self.statement(known, own) for _ in range(self.chance.choice([0, 0, 1, 3])))
        result = f"    return {self.expression(known, own, 2)}\n"
        self.all.append(name)
        if not body:
            self.formulas.append(name)
        return head + body + result

    def statement(self, known, own):
        value = self.call(self.all, known, own, 1) if self.all else self.expression(known, own, 2)
        old, new = self.chance.choice(known), self.chance.choice(own)
        forms = [f"{new} = {value}", f"{new} = {old} = {value}", f"s[{old} & 3] = {value}", value]
        forms += [f"if {old} & 1:\n        {old} = {value}", f"for _ in range(2):\n        {old} = {value}"]
        form = self.chance.randrange(len(forms))
        if form < 2 and new not in known:
            known.append(new)
        return f"    {forms[form]}\n"

    def call(self, functions, known, own, depth):
        first, second = (self.expression(known, own, self.chance.randint(0, depth)) for _ in range(2))
        return f"{self.chance.choice(functions)}(s, {first}, {second})"

    def expression(self, known, own, depth):
        if not depth:
            return self.chance.choice([*known * 4, "s[0]", "s[1]", "_bump(s)", "3" if "K" in own else "K"])
        if self.formulas and self.chance.random() < 0.07:
            return self.call(self.formulas, known, own, 0)
        left, right = (self.expression(known, own, depth - 1) for _ in range(2))
        return f"(({left} {self.chance.choice(['+', '-', '*', '^', 'and', 'or'])} {right}) % 1009)"


def test_random_programs(add_firmware):
    refusals = []
    for seed in range(80):
        try:
            assert_pasting_changes_nothing(add_firmware, Program(seed).sources)
        except SyntaxError as error:
            refusals.append(str(error))
    assert all("a statement of its own" in each for each in refusals)
    assert len(refusals) < 30
