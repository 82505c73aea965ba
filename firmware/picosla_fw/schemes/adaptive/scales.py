"""Tables that stand in for division and square roots, which the Pico is slow at.

A logarithm is to base 2, in 256ths. It is straight between powers of two, and so is its inverse in `scaled`.
"""

from picosla_fw.dialect import inline, ptr16
from picosla_fw.schemes.adaptive.slots import LOGARITHMS, RECIPROCALS


@inline
def fill_tables(base: int) -> None:
    for number in range(1, 1024):
        ptr16(base + RECIPROCALS)[number] = 32768 // number
    ptr16(base + LOGARITHMS)[0] = 0
    power = 0
    for number in range(1, 256):
        power += number >> power + 1
        ptr16(base + LOGARITHMS)[number] = (power - 1 << 8) + (number << 8 >> power)


@inline
def share_of(base: int, part: int, whole: int) -> int:
    """part / whole, with 15 bits of fraction. The part must be below 1,024, and the whole below 2¹⁷."""
    return ptr16(base + RECIPROCALS)[whole >> 7] * part >> 7 if whole >> 10 else ptr16(base + RECIPROCALS)[whole] * part


@inline
def log_of(base: int, number: int) -> int:
    shifted = 0
    while number >> 8:
        number >>= 4
        shifted += 4
    return ptr16(base + LOGARITHMS)[number] + (shifted << 8)


@inline
def scaled(number: int, log_factor: int) -> int:
    """A number within ±2²², times a factor of less than 512."""
    return ((log_factor & 255) + 256) * number >> 8 - (log_factor >> 8)
