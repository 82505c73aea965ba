"""The Cortex-M0+ instructions that the compiler uses, as in the ARMv6-M Architecture Reference Manual, section A5."""

from dataclasses import dataclass

# Condition codes. Flipping the lowest bit gives the opposite one.
EQUAL, UNEQUAL, AT_LEAST, LESS, GREATER, AT_MOST = 0, 1, 10, 11, 12, 13
ALWAYS, CALL = 14, 15

# Operations on two registers, of which the first takes the result.
AND, XOR, SHIFT_LEFT, SHIFT_RIGHT, NEGATE, COMPARE, OR, MULTIPLY, INVERT = 0, 1, 2, 4, 9, 10, 12, 13, 15

_WITH_REGISTER = {1: (0x5400, 0x5C00), 2: (0x5200, 0x5A00), 4: (0x5000, 0x5800)}  # by width: store, load
_WITH_NUMBER = {1: (0x7000, 0x7800), 2: (0x8000, 0x8800), 4: (0x6000, 0x6800)}


@dataclass
class _Jump:
    condition: int
    label: object
    halfwords: int = 1


class Assembler:
    """Registers are numbered 0 to 7. Code has no tables of constants and no addresses, so it runs anywhere."""

    def __init__(self) -> None:
        self._items: list[int | _Jump] = []
        self._labels: dict[object, int] = {}

    def emit(self, *halfwords: int) -> None:
        self._items += halfwords

    def place(self, label: object) -> None:
        self._labels[label] = len(self._items)

    def jump(self, label: object, condition: int = ALWAYS) -> None:
        self._items.append(_Jump(condition, label, 2 if condition == CALL else 1))

    def move(self, to: int, source: int) -> None:
        if to != source:
            self.emit(0x4600 | source << 3 | to)

    def number(self, to: int, value: int) -> None:
        if value < 0:
            self.number(to, -value)
            self.operate(NEGATE, to, to)
        elif value < 256:
            self.emit(0x2000 | to << 8 | value)
        elif not value & 1 and (zeros := (value & -value).bit_length() - 1) and (zeros > 7 or value >> zeros < 256):
            self.number(to, value >> zeros)
            self.shift(to, to, zeros)
        else:
            self.number(to, value & ~255 if value > 510 else 255)
            self.add_number(to, to, value & 255 if value > 510 else value - 255)

    def add_number(self, to: int, source: int, value: int) -> None:
        """For a value within ±255."""
        if abs(value) < 8:
            self.emit((0x1E00 if value < 0 else 0x1C00) | abs(value) << 6 | source << 3 | to)
        else:
            self.move(to, source)
            self.emit((0x3800 if value < 0 else 0x3000) | to << 8 | abs(value))

    def add(self, to: int, first: int, second: int, *, subtract: bool = False) -> None:
        self.emit((0x1A00 if subtract else 0x1800) | second << 6 | first << 3 | to)

    def shift(self, to: int, source: int, bits: int) -> None:
        """To the left, or for negative `bits` to the right, keeping the sign."""
        self.emit((0x1000 if bits < 0 else 0) | min(abs(bits), 31) << 6 | source << 3 | to)

    def operate(self, operation: int, to: int, source: int) -> None:
        self.emit(0x4000 | operation << 6 | source << 3 | to)

    def compare_number(self, register: int, value: int) -> None:
        self.emit(0x2800 | register << 8 | value)

    def access(self, register: int, base: int, *, width: int, load: bool, item: int = 0, by: int | None = None) -> None:
        """At item number `item`, below 32, from the base, or else as many bytes from it as the register `by` holds."""
        if by is None:
            self.emit(_WITH_NUMBER[width][load] | item << 6 | base << 3 | register)
        else:
            self.emit(_WITH_REGISTER[width][load] | by << 6 | base << 3 | register)

    def access_stack(self, register: int, word: int, *, load: bool) -> None:
        self.emit((0x9800 if load else 0x9000) | register << 8 | word)

    def grow_stack(self, words: int) -> None:
        if abs(words) > 127:
            raise SyntaxError(f"a function has {abs(words)} locals on the stack, and 127 is the most")
        if words:
            self.emit((0xB080 if words > 0 else 0xB000) | abs(words))

    def push(self, registers: int) -> None:
        """A bit for each register. Bit 8 is the return address."""
        self.emit(0xB400 | registers)

    def pop(self, registers: int) -> None:
        """With bit 8, it returns."""
        self.emit(0xBC00 | registers)

    def finish(self) -> tuple[list[int], dict[object, int]]:
        """The halfwords, and the number of the one at each label. Jumps start short, and grow until all reach."""
        while True:
            starts = [0]
            for item in self._items:
                starts.append(starts[-1] + (item.halfwords if isinstance(item, _Jump) else 1))
            code, settled = [], True
            for start, item in zip(starts, self._items, strict=False):
                if isinstance(item, _Jump):
                    halfwords = _encode(item, starts[self._labels[item.label]] - start)
                    settled &= len(halfwords) == item.halfwords
                    item.halfwords = len(halfwords)
                    code += halfwords
                else:
                    code.append(item)
            if settled:
                return code, {label: starts[number] for label, number in self._labels.items()}


def _encode(jump: _Jump, distance: int) -> list[int]:
    """`distance` is in halfwords from the jump's own start. The processor counts from two further on."""
    reach = distance - 2
    if jump.condition < ALWAYS:
        if jump.halfwords == 1 and -128 <= reach < 128:
            return [0xD000 | jump.condition << 8 | reach & 255]
        onward = _encode(_Jump(ALWAYS, jump.label, max(jump.halfwords - 1, 1)), distance - 1)
        return [0xD000 | (jump.condition ^ 1) << 8 | len(onward) - 1, *onward]
    if jump.halfwords == 1 and -1024 <= reach < 1024:
        return [0xE000 | reach & 2047]
    # A call serves as a long jump too, since every function has saved its return address.
    return [0xF000 | reach >> 11 & 2047, 0xF800 | reach & 2047]
