"""The number formats of `track`, which has 32-bit integers and no floats.

- A *fraction* is in 1,024ths, a *height* in 4,096ths and a *variance* in 65,536ths.
- A *place* runs from 0 to 2²⁴ along an axis.
- A *reading* is a float packed into a signed integer: 8 bits of exponent over 22 of mantissa. Readings compare as
  integers do, and higher is always better.
- A *size* is the logarithm of a magnitude, in 1,024ths of an octave. Sizes add where magnitudes multiply.
"""

from picosla_fw.chance import MULTIPLIER
from picosla_fw.dialect import const, inline, micropython, signed32, uint
from picosla_fw.schemes.track import slots as at

ONE = const(1024)
OCTAVE = const(1024)
HEIGHT = const(4096)
VARIANCE = const(65536)
WHOLE_AXIS = const(1 << 24)
NO_READING = const(255 << 22)  # the size of an infinite float, or of one that is not a number

_MANTISSA = const((1 << 22) - 1)
_LARGEST = const(250 << 22)


@inline
def magnitude(value: int) -> int:
    return value if value > 0 else -value


@inline
def larger(first: int, second: int) -> int:
    return first if first > second else second


@inline
def smaller(first: int, second: int) -> int:
    return first if first < second else second


@inline
def clip(value: int, low: int, high: int) -> int:
    if value < low:
        value = low
    if value > high:
        value = high
    return value


@inline
def scaled(value: int, fraction: int) -> int:
    """value × fraction, for a value too large to multiply directly."""
    return (value >> 10) * fraction + ((value & 1023) * fraction + 512 >> 10)


@micropython.viper
def over(top: int, bottom: int) -> int:
    """top ÷ bottom as a fraction, held to ±8. The bottom is positive."""
    if top >> 3 >= bottom:
        return 8 * ONE
    if top >> 3 < -bottom:
        return -8 * ONE
    if bottom >> 17:
        return top // (bottom >> 10)
    return (top << 10) // bottom


@inline
def roll(state: signed32) -> int:
    """A random fraction below 1."""
    state[at.RANDOM] = int(uint(state[at.RANDOM] * MULTIPLIER + 12345) & 0x3FFFFFFF)
    return state[at.RANDOM] >> 20


@micropython.viper
def log2(value: int) -> int:
    """The size of a fraction, which is taken as at least the smallest."""
    octaves = 0
    if value < 1:
        return -10 * OCTAVE
    while value >> 15:
        value >>= 4
        octaves += 4
    while value >> 11:
        value >>= 1
        octaves += 1
    while value < 1024:
        value <<= 1
        octaves -= 1
    value -= 1024
    return (octaves << 10) + value + _above_chord(value)


@micropython.viper
def exp2(size: int) -> int:
    """The fraction that has a size, held below 2²⁹."""
    if size < -11 * OCTAVE:
        return 0
    if size >= 19 * OCTAVE:
        return 1 << 29
    part = size & 1023
    part += 1024 - _below_chord(part)
    if size < 0:
        return (part >> -1 - (size >> 10)) + 1 >> 1
    return part << (size >> 10)


@inline
def _above_chord(part: int) -> int:
    """log₂(1 + f) − f ≈ f (1 − f) (0.421 − 0.156 f)"""
    return (1024 - part) * part * (431 - (part * 160 >> 10)) >> 20


@inline
def _below_chord(part: int) -> int:
    """1 + f − 2ᶠ ≈ f (1 − f) (0.305 + 0.079 f)"""
    return (1024 - part) * part * (312 + (part * 80 >> 10)) >> 20


@micropython.viper
def root(value: int) -> int:
    """The square root of a whole number, to about a part in 500."""
    return int(exp2((int(log2(value)) >> 1) - 5 * OCTAVE))


@inline
def size_of(reading: int) -> int:
    """Zero has the size of the smallest float."""
    size = magnitude(reading) >> 12
    part = size & 1023
    return size + _above_chord(part)


@inline
def size_of_sum(first: int, second: int) -> int:
    """log₂(2ᵃ + 2ᵇ) ≈ max(a, b) + (4.6 − |a − b|)² / 21.2"""
    overlap = first - second
    overlap = 4710 - magnitude(overlap)
    overlap = larger(overlap, 0)
    return larger(first, second) + (overlap * overlap * 3 >> 16)


@micropython.viper
def reading_of(size: int, sign: int) -> int:
    if size < OCTAVE or not sign:
        return 0
    size = smaller(size, _LARGEST >> 12)
    part = size & 1023
    size = size - _below_chord(part) << 12
    return size if sign > 0 else -size


@micropython.viper
def in_units(reading: int, unit: int) -> int:
    """The reading as a fraction of the magnitude that has the size `unit`, held to ±512."""
    if not reading:
        return 0
    size = size_of(reading)
    size -= unit
    fraction = int(exp2(smaller(size, 9 * OCTAVE)))
    return fraction if reading > 0 else -fraction


@micropython.viper
def minus(first: int, second: int) -> int:
    """The difference of two readings."""
    second = -second
    if magnitude(first) < magnitude(second):
        swap = first
        first = second
        second = swap
    big = magnitude(first)
    small = magnitude(second)
    exponent = big >> 22
    apart = exponent - (small >> 22)
    if apart > 24 or not small:
        return first
    big = (big & _MANTISSA | 1 << 22) << 2
    small = (small & _MANTISSA | 1 << 22) << 2 >> apart
    big += small if (first ^ second) >= 0 else -small
    if not big:
        return 0
    if big >> 25:
        big >>= 1
        exponent += 1
    while not big >> 24:
        big <<= 1
        exponent -= 1
    if exponent < 1:
        return 0
    big = (exponent - 1 << 22) + (big + 2 >> 2)
    big = smaller(big, _LARGEST)
    return big if first > 0 else -big


@micropython.viper
def midway(first: int, second: int) -> int:
    total = int(minus(first, -second))
    if magnitude(total) < 2 << 22:
        return 0
    return total - (1 << 22) if total > 0 else total + (1 << 22)


@inline
def unpack(bits: int) -> int:
    """The reading for a float's 32 bits. It is NO_READING if they are not a finite number."""
    reading = bits >> 1 & 0x3FFFFFFF
    if reading < 1 << 22:
        reading = 0
    if reading >= NO_READING:
        reading = NO_READING
    else:
        reading = smaller(reading, _LARGEST)
        if bits < 0:
            reading = -reading
    return reading
