"""`track` stays within 32 bits whatever it is told, and so chooses alike under CPython and on the chip."""

import ast
import hashlib
import itertools
import math
import random
import struct
from types import SimpleNamespace

import pytest

import picosla
from picosla.board.deploy import Repl
from picosla.toolchain import modules
from picosla.toolchain.board_files import board_files
from picosla.toolchain.interpreted import Runtime
from picosla.toolchain.memory import POINTER_CASTS, Buffer
from picosla_fw import dialect
from picosla_fw.schemes.track import SCHEME

GOLDEN = {1: "47640bd8961a70f1"}


def fitting(value):
    assert -(2**31) <= value < 2**31
    return value


class Checked(ast.NodeTransformer):
    def visit_Call(self, node):
        return node if ast.unparse(node.func) == "uint" else self.generic_visit(node)

    def visit_BinOp(self, node):
        may_grow = isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.LShift)
        may_grow &= not ast.unparse(node).startswith("base +")  # an address has 64 bits here
        return ast.Call(ast.Name("fitting"), [self.generic_visit(node)], []) if may_grow else self.generic_visit(node)

    def visit_AugAssign(self, node):
        return self.generic_visit(ast.Assign([node.target], ast.BinOp(node.target, node.op, node.value), lineno=0))


@pytest.fixture(scope="module")
def kernel():
    """With every sum, product and shift checked."""
    names = {**POINTER_CASTS, "micropython": dialect.micropython, "uint": lambda x: x & 0xFFFFFFFF, "fitting": fitting}
    exec(ast.unparse(Checked().visit(ast.parse(modules.linked(modules.kernel_name("track"), for_board=False)))), names)
    return SimpleNamespace(**names)


def trial(seed, tuner_class, probes):
    """A random plant that misbehaves now and then. Returns the options, and each setting with what was told of it."""
    chance = random.Random(seed)
    sizes = [chance.choice([2, 3, 16, 128, 4096, 65536]) for _ in range(chance.choice([1, 1, 2, 3, 4, 6, 9]))]
    axes = {f"x{at}": range(size) for at, size in enumerate(sizes)}
    offset, scale = chance.choice([0, 0, -70, 1e6]), chance.choice([1, -1, 1e-30, 1e30])
    options = {"axes": axes, "maximise": scale > 0, "seed": seed, "scales": {"x0": chance.choice(["log", "linear"])}}
    if chance.random() < 0.4:
        options |= {"start": dict.fromkeys(axes, 1), "max_step": {"x0": sizes[0] // 20 + 1}}
    if chance.random() < 0.3:
        options["good_enough"] = offset + 0.95 * scale
    tuner, record = tuner_class(**options), []
    peak, width, noise = [chance.random() for _ in sizes], 10 ** chance.uniform(-1, 0), chance.choice([0, 0.003, 0.1])
    limit, with_margin = chance.choice([0.5, 0.9, 2, 2]), chance.random() < 0.5
    for _ in range(probes):
        setting = list(tuner.ask().values())
        height = math.exp(
            -sum((at / size - top) ** 2 for at, size, top in zip(setting, sizes, peak, strict=True)) / width
        )
        reading = offset + scale * (height + chance.gauss(0, noise))
        if chance.random() < 0.02:
            reading = chance.choice([math.nan, 0, 3e38, -3e38, 1e-38, -reading])
        if chance.random() < 0.005:
            peak[0], scale = chance.random(), scale * chance.choice([1, 0.01, 100])
        told = (reading, float(height < limit), limit - height if with_margin else math.nan)
        record.append((setting, struct.unpack("<3f", struct.pack("<3f", *(min(max(x, -3e38), 3e38) for x in told)))))
        tuner.tell(*record[-1][1])
    return options, record


@pytest.mark.parametrize("seed", range(16))
def test_nothing_overflows_and_every_setting_is_on_the_axes(kernel, seed):
    runtime = Runtime(SimpleNamespace(Buffer=Buffer), {modules.kernel_name("track"): kernel})
    options, record = trial(seed, runtime.module("picosla_fw.tuner").Tuner, 120)
    steps = [abs(now[0][0] - before[0][0]) for before, now in itertools.pairwise(record)]
    assert max(steps) <= options.get("max_step", {"x0": 65536})["x0"]


def test_logarithms_and_differences_are_close_to_the_true_ones(kernel):
    chance, memory = random.Random(1), Buffer(4)

    def reading(value):
        struct.pack_into("<f", memory.octets, 0, value)
        return kernel.reading_for(memory.address)

    for _ in range(500):
        first, second = (chance.uniform(1, 2) * 10 ** chance.randint(-3, 3) for _ in range(2))
        size = kernel.size_with(reading(first), reading(second)) / 1024 - 127
        assert size == pytest.approx(math.log2(first + second), abs=0.005)


def test_a_change_in_its_choices_comes_with_a_new_revision():
    records = [[setting for setting, _ in trial(seed, picosla.Tuner, 250)[1]] for seed in range(100, 108)]
    digest = hashlib.sha256(repr(records).encode()).hexdigest()[:16]
    assert GOLDEN.get(SCHEME.revision) == digest, f"raise the revision, and add {digest} to GOLDEN"


def test_the_chip_chooses_alike_and_its_saved_state_carries_on_here(image):
    from picosla.targets.chip import Chip

    options, record = trial(7, picosla.Tuner, 80)
    files = {path: content for path, content in board_files().items() if path != "main.py"}
    repl = Repl(Chip(image, files | {"told": b"".join(struct.pack("<3f", *told) for _, told in record)}))
    repl.execute(f"""
import struct
from picosla_fw.tuner import Tuner
tuner, told, settings = Tuner(**{options!r}), open("told", "rb").read(), []
for at in range(0, len(told), 12):
    settings.append(tuner.ask())
    tuner.tell(*struct.unpack_from("<3f", told, at))
saved = tuner.save()
""")
    here = picosla.Tuner(**options)
    for setting, (_, told) in zip(repl.evaluate("settings"), record, strict=True):
        assert setting == here.ask()
        here.tell(*told)
    assert repl.evaluate("(saved[-300:], len(saved) > 9000)") == (here.save()[-300:], True)
    assert repl.evaluate("tuner._identity()") == here._identity()
