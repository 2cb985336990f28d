"""The operators of a lite interpreter model, in either of its encodings."""

from __future__ import annotations

import pickletools

from ...files import limits
from ..names import join_name
from .flatbuffer import Bytes, DamagedModel, FlatBuffer
from .pte import operator_name

# Positions of fields and a member of a union in PyTorch's mobile_bytecode.fbs.
_MODULE_VALUES, _FUNCTION_OPERATORS, _FUNCTION = 4, 2, 16

_MOST_OPCODES = 2 * limits.VALUES
_LONGEST_NAME = 1000
_TUPLES = ("TUPLE", "EMPTY_TUPLE", "TUPLE1", "TUPLE2", "TUPLE3")
_TEXTS = ("BINUNICODE", "SHORT_BINUNICODE")


def flatbuffer_operators(data: Bytes) -> list[str]:
    """List the operators of each method of a model that is saved as a FlatBuffer."""
    values = FlatBuffer(data).root().tables(_MODULE_VALUES)
    functions = [value.table(1) for value in values if value.number(0, "B") == _FUNCTION]
    if not functions:
        raise DamagedModel("it has no method")
    names: list[str] = []
    for function in functions:
        names += map(operator_name, function.tables(_FUNCTION_OPERATORS))
    return names


def bytecode_operators(data: bytes) -> list[str]:
    """List the operators in `bytecode.pkl`, which holds a version, then (name, table) for each method."""
    room = limits.VALUES

    def pairs_in(value: object) -> list[tuple[object, object]]:
        """Return the first two items of each tuple in a tuple."""
        nonlocal room
        if not isinstance(value, tuple):
            return []
        # A pickle can name one tuple many times over.
        room -= len(value)
        if room < 0:
            raise DamagedModel(f"it holds more than the limit of {limits.VALUES:,} values")
        return [item[:2] for item in value if isinstance(item, tuple) and len(item) >= 2]

    tables = []
    for _, method in pairs_in(_outline(data)):
        tables += [table for key, table in pairs_in(method) if key == "operators"]
    if not tables:
        raise DamagedModel("its bytecode has no table of operators")
    names = set()
    for table in tables:
        for family, overload in pairs_in(table):
            names.add(join_name(_name_part(family), _name_part(overload)))
    return sorted(names)


def _name_part(value: object) -> str:
    if not isinstance(value, str) or len(value) >= _LONGEST_NAME:
        raise DamagedModel("an operator in its bytecode has no name")
    return value


def _outline(data: bytes) -> object:
    """Return the tuples and strings that a pickle would build, with `None` for all else. Nothing is run."""
    machine = _PickleStack()
    try:
        for number, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if number > _MOST_OPCODES:
                raise DamagedModel(f"its bytecode is longer than the limit of {_MOST_OPCODES:,} opcodes")
            if opcode.name == "STOP":
                break
            machine.step(opcode, argument)
        return machine.stack[-1]
    except (ValueError, LookupError, DeprecationWarning) as error:
        raise DamagedModel("its bytecode is not a whole pickle") from error


class _PickleStack:
    """The state of an unpickler that builds only tuples and strings."""

    def __init__(self) -> None:
        self.stack: list[object] = []
        self.marks: list[int] = []
        self.memo: dict[object, object] = {}

    def step(self, opcode: pickletools.OpcodeInfo, argument: object) -> None:
        """Follow one opcode."""
        if opcode.name == "MARK":
            self.marks.append(len(self.stack))
        elif opcode.name in _TEXTS:
            self.stack.append(argument)
        elif opcode.name == "MEMOIZE":
            self.memo[len(self.memo)] = self.stack[-1]
        elif opcode.name.endswith("PUT"):
            self.memo[argument] = self.stack[-1]
        elif opcode.name.endswith("GET"):
            self.stack.append(self.memo[argument])
        else:
            self._replace_operands(opcode)

    def _replace_operands(self, opcode: pickletools.OpcodeInfo) -> None:
        operands = opcode.stack_before
        if pickletools.markobject in operands:
            start = self.marks.pop() - operands.index(pickletools.markobject)
        else:
            start = len(self.stack) - len(operands)
        if start < 0:
            raise IndexError(start)
        if opcode.name in _TUPLES:
            self.stack[start:] = [tuple(self.stack[start:])]
        else:
            self.stack[start:] = [None] * len(opcode.stack_after)
