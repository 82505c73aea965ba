"""How a standalone run's history wears the flash: its writes, replayed on littlefs as MicroPython sets that up."""

import argparse
from collections import Counter
from typing import Any

from littlefs import LittleFS, UserContext

from picosla.toolchain.board_files import board_files
from picosla_fw.history_format import LEAST_WRITE_GAP_S, MOST_SEGMENTS, SEGMENT_BYTES, WRITE_EVERY_S

SECTOR_BYTES = 4096
TEN_YEARS_S = 3650 * 86_400
BOARDS = {"Pico": 1408 * 1024, "Pico W": 848 * 1024}
PACES = {"quiet": (WRITE_EVERY_S, 60), "at worst": (LEAST_WRITE_GAP_S, 300)}  # seconds and bytes, for each write


class CountingFlash(UserContext):
    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.erases: Counter[int] = Counter()

    def erase(self, config: Any, block: int) -> int:
        self.erases[block] += 1
        return int(super().erase(config, block))


def erases_of(size: int, writes: int, write_bytes: int) -> Counter[int]:
    flash = CountingFlash(size)
    geometry: Any = {"block_size": SECTOR_BYTES, "block_count": size // SECTOR_BYTES, "read_size": 32, "prog_size": 256}
    volume = LittleFS(flash, **geometry, cache_size=1024, lookahead_size=32, block_cycles=100)
    volume.makedirs("/picosla/history")
    for number, content in enumerate(board_files().values()):
        with volume.open(f"/{number}", "wb") as file:
            file.write(content)
    flash.erases.clear()
    per_segment = -(-SEGMENT_BYTES // write_bytes)
    for write in range(writes):
        segment, within = divmod(write, per_segment)
        if not within and segment >= MOST_SEGMENTS:
            volume.remove(f"/picosla/history/{segment - MOST_SEGMENTS}")
        with volume.open(f"/picosla/history/{segment}", "ab" if within else "wb") as file:
            file.write(bytes(write_bytes))
    return flash.erases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writes", type=int, default=20_000)
    writes = parser.parse_args().writes
    print(
        "| Board | Pace | Erases a write | Sectors used | Erases of the most worn in ten years |\n|---|---|---|---|---|"
    )
    for board, size in BOARDS.items():
        for pace, (seconds, write_bytes) in PACES.items():
            erases = erases_of(size, writes, write_bytes)
            worst = max(erases.values()) * TEN_YEARS_S / (seconds * writes)
            print(f"| {board} | {pace} | {erases.total() / writes:.2f} | {len(erases)} | {worst:,.0f} |")


if __name__ == "__main__":
    main()
