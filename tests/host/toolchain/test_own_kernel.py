"""A scheme with a kernel.py of its own, on each of the three machines."""

from picosla.board.deploy import Repl
from picosla.toolchain import compiled, modules
from picosla.toolchain.board_files import board_files
from picosla.toolchain.interpreted import Runtime
from picosla.toolchain.memory import Buffer

SOURCES = {
    "schemes.toy.__init__": "",
    "schemes.toy.parts": """
from picosla_fw.dialect import const, inline, micropython, ptr32
STEP = const(7)
@micropython.viper
def _wrap(value: int) -> int:
    return value & 1023
@inline
def advance(words: ptr32) -> None:
    words[0] = int(_wrap(words[0] * 3 + STEP))
""",
    "schemes.toy.kernel": """
from picosla_fw.dialect import micropython, ptr32, signed32
from picosla_fw.schemes.toy.parts import advance
@micropython.viper
def run(address: int, count: int) -> int:
    words = ptr32(address)
    for _ in range(count):
        advance(words)
    signed = signed32(address)
    signed[0] = -words[0]
    return signed[0] // 2
""",
    "schemes.toy.search": """
from picosla_fw.schemes.toy import kernel
def search(memory):
    return kernel.run(memory.address, 6)
""",
}
EXPECTED = -(7 * (3**6 - 1) // 2 % 1024) // 2


def test_plain_modules_call_it_under_cpython_and_numba(add_firmware):
    add_firmware(SOURCES)
    for replacements in ({}, {modules.kernel_name("toy"): compiled.compiled_kernel("toy")}):
        assert Runtime(None, replacements).module("picosla_fw.schemes.toy.search").search(Buffer(4)) == EXPECTED


def test_plain_modules_call_it_on_the_chip(add_firmware, image):
    from picosla.targets.chip import Chip

    add_firmware(SOURCES)
    repl = Repl(Chip(image, {path: content for path, content in board_files().items() if path != "main.py"}))
    repl.execute("from picosla_fw import hardware\nfrom picosla_fw.schemes.toy.search import search")
    assert repl.evaluate("search(hardware.Buffer(4))") == EXPECTED
