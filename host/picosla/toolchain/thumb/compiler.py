"""Turns a kernel's functions into one block of Thumb code, and a module that calls it.

Expressions are worked out in registers 0 to 3, and `free` is the first of those that holds nothing yet. A function
takes its arguments there too, returns its result in register 0, and saves the registers that hold its locals.
"""

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from picosla.toolchain.thumb import assembler as thumb
from picosla.toolchain.thumb.assembler import Assembler
from picosla.toolchain.thumb.lowering import DIVISION, WIDTHS, Frame, lowered

_MOST_ARGUMENTS = 4
_RETURN_ADDRESS = 1 << 8
_WHERE = "where the code is"  # the label of a routine that returns the address from which the others are counted
_CONDITIONS = {
    ast.Eq: thumb.EQUAL,
    ast.NotEq: thumb.UNEQUAL,
    ast.Lt: thumb.LESS,
    ast.LtE: thumb.AT_MOST,
    ast.Gt: thumb.GREATER,
    ast.GtE: thumb.AT_LEAST,
}
_COMMUTING = {ast.BitAnd: thumb.AND, ast.BitOr: thumb.OR, ast.BitXor: thumb.XOR, ast.Mult: thumb.MULTIPLY}
_SHIFTS = {ast.LShift: thumb.SHIFT_LEFT, ast.RShift: thumb.SHIFT_RIGHT}


def thumb_module(functions: Sequence[ast.FunctionDef], entries: Collection[str], handlers: Collection[str] = ()) -> str:
    """MicroPython text that defines each of the `entries`, which take at most three arguments.

    Each of the `handlers` of interrupts is defined as the address of its code.
    """
    code = Assembler()
    # The fourth argument says which function to call. `add r3, pc` would do, but one emulator gets it wrong.
    code.emit(0x467C, 0x4423, 0x4798)  # mov r4, pc; add r3, r4; blx r3
    code.jump("end of the code")
    code.place(_WHERE)
    code.emit(0x4620, 0x4770)  # mov r0, r4; bx lr
    for function in [*functions, *DIVISION.body]:
        assert isinstance(function, ast.FunctionDef)
        _Function(code, lowered(function)).compile()
    code.place("end of the code")
    halfwords, labels = code.finish()
    lines = ["@micropython.asm_thumb", "def _code(r0, r1, r2, r3):"]
    lines += [f"    data(2, {', '.join(map(hex, halfwords[at : at + 16]))})" for at in range(0, len(halfwords), 16)]
    for function in functions:
        onward = 2 * labels[function.name] - 4 + 1  # from where the program counter is; 1 means Thumb code
        if function.name in handlers:
            lines.append(f"{function.name} = _code(0, 0, 0, {2 * labels[_WHERE] - 4 + 1}) + {onward}")
        elif function.name in entries:
            names = [argument.arg for argument in function.args.args]
            if len(names) >= _MOST_ARGUMENTS:
                raise SyntaxError(f"{function.name} is called from Python, so it can have at most three arguments")
            call = f"_code({', '.join([*names, '0', '0', '0'][:3])}, {onward})"
            lines += [f"def {function.name}({', '.join(names)}):", f"    {'return ' * bool(function.returns)}{call}"]
    return "\n".join(lines) + "\n"


class _Function:
    def __init__(self, code: Assembler, function: ast.FunctionDef) -> None:
        self._code, self._function, self._frame = code, function, Frame(function)
        self._pushed = 0  # words on the stack below the locals
        self._loops: list[tuple[object, object]] = []  # where `continue` and `break` go
        self._exit = object()

    def compile(self) -> None:
        code, frame = self._code, self._frame
        if len(frame.arguments) > _MOST_ARGUMENTS:
            raise SyntaxError(f"{self._function.name} has more than {_MOST_ARGUMENTS} arguments")
        saved = _RETURN_ADDRESS | sum(1 << register for register in frame.registers.values())
        code.place(self._function.name)
        code.push(saved)
        code.grow_stack(len(frame.words))
        for register, name in enumerate(frame.arguments):
            self._store(name, register)
        self._block(self._function.body)
        code.place(self._exit)
        code.grow_stack(-len(frame.words))
        code.pop(saved)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, statement: ast.stmt) -> None:
        code = self._code
        match statement:
            case ast.Pass():
                pass
            case ast.Expr(value=value):
                self._value(value, 0)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                if name not in self._frame.aliases:
                    self._store(name, self._value(value, 0, self._frame.registers.get(name)))
            case ast.Assign(targets=[ast.Subscript() as item], value=value):
                register = self._value(value, 0)
                self._access(item, register, _after(0, register), load=False)
            case ast.If(test=test, body=body, orelse=otherwise):
                second, end = object(), object()
                self._branch(test, second, 0, when=False)
                self._block(body)
                if otherwise:
                    code.jump(end)
                code.place(second)
                self._block(otherwise)
                code.place(end)
            case ast.While(test=test, body=body, orelse=between):
                top, onward, tested, end = object(), object(), object(), object()
                code.jump(tested)
                code.place(top)
                self._loops.append((onward, end))
                self._block(body)
                self._loops.pop()
                code.place(onward)
                self._block(between)
                code.place(tested)
                self._branch(test, top, 0, when=True)
                code.place(end)
            case ast.Continue() | ast.Break():
                code.jump(self._loops[-1][isinstance(statement, ast.Break)])
            case ast.Return(value=value):
                if value:
                    code.move(0, self._value(value, 0))
                if statement is not self._function.body[-1]:
                    code.jump(self._exit)
            case _:
                raise self._refusal(statement)

    def _store(self, name: str, register: int) -> None:
        if name in self._frame.registers:
            self._code.move(self._frame.registers[name], register)
        else:
            self._code.access_stack(register, self._frame.words[name] + self._pushed, load=False)

    def _branch(self, test: ast.expr, label: object, free: int, *, when: bool) -> None:
        """Jump if the test's truth is `when`. Needs two free registers."""
        code = self._code
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                self._branch(operand, label, free, when=not when)
            case ast.BoolOp(op=op, values=[*firsts, last]):
                deciding, past = isinstance(op, ast.Or), object()
                for each in firsts:
                    self._branch(each, label if deciding == when else past, free, when=deciding)
                self._branch(last, label, free, when=when)
                code.place(past)
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _CONDITIONS:
                first = self._value(left, free)
                if (number := _small(right)) is not None and number >= 0:
                    code.compare_number(first, number)
                else:
                    code.operate(thumb.COMPARE, first, self._value(right, _after(free, first)))
                code.jump(label, _CONDITIONS[type(op)] ^ (not when))
            case ast.Compare():
                raise self._refusal(test)
            case _:
                code.compare_number(self._value(test, free), 0)
                code.jump(label, thumb.UNEQUAL if when else thumb.EQUAL)

    def _value(self, node: ast.expr, free: int, into: int | None = None) -> int:
        """The register that holds it: `free`, or a local's. `into` is a local's that may be written last."""
        code, frame = self._code, self._frame
        to = free if into is None else into
        match node:
            case ast.Constant(value=int(value)) if -(1 << 31) < value < 1 << 31:
                code.number(to, value)
            case ast.Name(id=name) if name in frame.aliases:
                return self._value(ast.Name(frame.aliases[name]), free, into)
            case ast.Name(id=name) if name in frame.registers:
                return frame.registers[name]
            case ast.Name(id=name) if name in frame.words:
                code.access_stack(to, frame.words[name] + self._pushed, load=True)
            case ast.Call(func=ast.Name(id=cast), args=[address]) if cast in WIDTHS:
                return self._value(address, free, into)
            case ast.Call(func=ast.Name(id=called), args=arguments, keywords=[]):
                with self._all_free(free):
                    for register, argument in enumerate(arguments):
                        code.move(register, self._value(argument, register))
                    code.jump(called, thumb.CALL)
                return free
            case _ if free == 3:  # everything below needs two registers
                with self._all_free(free):
                    code.move(0, self._value(node, 0))
                return free
            case ast.Subscript():
                self._access(node, to, free, load=True)
            case ast.BinOp():
                return self._arithmetic(node, free, to)
            case ast.UnaryOp(op=ast.USub() | ast.Invert() as op, operand=operand):
                code.operate(thumb.NEGATE if isinstance(op, ast.USub) else thumb.INVERT, to, self._value(operand, free))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                second, end = object(), object()
                self._branch(test, second, free, when=False)
                code.move(to, self._value(body, free, into))
                code.jump(end)
                code.place(second)
                code.move(to, self._value(otherwise, free, into))
                code.place(end)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()) if _is_truth(node):
                return self._value(ast.IfExp(node, ast.Constant(1), ast.Constant(0)), free, into)
            case _:
                raise self._refusal(node)
        return to

    @contextmanager
    def _all_free(self, free: int) -> Iterator[None]:
        """Put the registers in use on the stack for a while. What is then left in register 0 ends in `free`."""
        if free:
            self._code.push((1 << free) - 1)
        self._pushed += free
        yield
        self._pushed -= free
        if free:
            self._code.move(free, 0)
            self._code.pop((1 << free) - 1)

    def _arithmetic(self, node: ast.BinOp, free: int, to: int) -> int:
        code, kind, number = self._code, type(node.op), _small(node.right)
        left = self._value(node.left, free)
        if number is not None and kind in (ast.Add, ast.Sub):
            code.add_number(to, left, number if kind is ast.Add else -number)
            return to
        if number is not None and kind in _SHIFTS:
            code.shift(to, left, number if kind is ast.LShift else -number)
            return to
        right = self._value(node.right, _after(free, left))
        if kind in (ast.Add, ast.Sub):
            code.add(to, left, right, subtract=kind is ast.Sub)
            return to
        if kind not in _COMMUTING | _SHIFTS:
            raise self._refusal(node)
        if to not in (left, right):
            code.move(to, left)
        elif to != left and kind in _COMMUTING:
            right = left
        elif to != left:  # the result would overwrite the count of a shift
            code.move(free + 1, right)
            code.move(to, left)
            right = free + 1
        code.operate((_COMMUTING | _SHIFTS)[kind], to, right)
        return to

    def _access(self, item: ast.Subscript, register: int, free: int, *, load: bool) -> None:
        code = self._code
        match item.value:
            case ast.Call(func=ast.Name(id=cast)) if cast in WIDTHS:
                width = WIDTHS[cast]
            case ast.Name(id=name) if self._frame.widths.get(name):
                width = self._frame.widths[name]
            case _:
                raise self._refusal(item)
        base, index, near = self._value(item.value, free), item.slice, 0
        match index:
            case ast.Constant(value=int(near)) if 0 <= near < 32:
                return code.access(register, base, width=width, load=load, item=near)
            case ast.BinOp(left=rest, op=ast.Add(), right=ast.Constant(value=int(number))) if 0 < number < 32:
                index, near = rest, number
            case _:
                near = 0
        if isinstance(index, ast.Constant) and isinstance(index.value, int):
            by = self._value(ast.Constant(index.value * width), _after(free, base))
        else:
            by = _after(free, base)
            code.shift(by, self._value(index, by), width.bit_length() - 1)
        if near:
            code.add(by, by, base)
            return code.access(register, by, width=width, load=load, item=near)
        return code.access(register, base, width=width, load=load, by=by)

    def _refusal(self, node: ast.AST) -> SyntaxError:
        return SyntaxError(f"{self._function.name}: a kernel cannot have {ast.unparse(node)}")


def _after(free: int, used: int) -> int:
    return free + (used == free)


def _small(node: ast.expr) -> int | None:
    """The constant, if an instruction can hold it."""
    fits = isinstance(node, ast.Constant) and isinstance(node.value, int) and abs(node.value) < 256
    return int(ast.literal_eval(node)) if fits else None


def _is_truth(node: ast.expr) -> bool:
    """Python's `and` and `or` give one of their operands, which is 0 or 1 only if all of them are."""
    if isinstance(node, ast.BoolOp):
        return all(map(_is_truth, node.values))
    return isinstance(node, ast.Compare) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))
