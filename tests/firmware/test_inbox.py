"""The board's command parser, fuzzed through the emulator's port."""

import random

import picosla
from picosla.board.link import Link, command_line


def test_no_damaged_or_senseless_line_stops_the_board(emulator):
    rng = random.Random(0)
    values = [None, -1, 1 << 70, "x", [], {}, {"actions": 5}, "AAAA"]
    names = ["load", "put", "start", "probe", "notes", "attach", "detach", "flood", "hello", "", 5, None]
    keys = ["config", "protocol", "region", "offset", "actions", "id"]
    for number in range(600):
        command = {"do": rng.choice(names)} | {rng.choice(keys): rng.choice(values) for _ in range(3)}
        line = bytearray(command_line(number, command))
        if number % 3 == 0:
            line[rng.randrange(len(line))] ^= 1 << rng.randrange(8)
        if number % 50 == 0:
            line += rng.randbytes(5000)
        emulator.write(bytes(line).replace(b"\x03", b""))
        emulator.read()
    assert emulator.high_pins(-1) == 0
    assert not Link(emulator).greet(wake=False)["busy"]
    assert len(picosla.run("needle", iterations=50, port=emulator).actions) == 50


def test_the_handshake_gives_versions_and_capacities(board):
    hello = Link(board).greet(wake=True)
    assert (hello["protocol"], hello["max_actions"], hello["busy"]) == (2, 32768, False)
    assert hello["arena_bytes"] > 4 * 32768
    assert {"lrp", "lri"} <= set(hello["schemes"])
