"""The operators of a lite interpreter model, in either of its encodings."""

from __future__ import annotations

import pickletools
from typing import Any

from ...files import limits
from ..names import join_name
from .flatbuffer import Buffer, Bytes, Damaged
from .pte import operator_name

# Positions of fields and a member of a union in PyTorch's mobile_bytecode.fbs.
_MODULE_VALUES, _FUNCTION_OPERATORS, _FUNCTION = 4, 2, 16

_MOST_OPCODES = 2 * limits.VALUES
_TUPLES = ("TUPLE", "EMPTY_TUPLE", "TUPLE1", "TUPLE2", "TUPLE3")
_TEXTS = ("BINUNICODE", "SHORT_BINUNICODE")


def flatbuffer_operators(data: Bytes) -> list[str]:
    values = Buffer(data).root().tables(_MODULE_VALUES)
    functions = [value.table(1) for value in values if value.number(0, "B") == _FUNCTION]
    if not functions:
        raise Damaged("it has no method")
    return [operator_name(each) for function in functions for each in function.tables(_FUNCTION_OPERATORS)]


def bytecode_operators(data: bytes) -> list[str]:
    """From `bytecode.pkl`: a version, then (name, table) for each method."""
    names: dict[str, None] = {}
    room = limits.VALUES

    def tuples_in(value: Any) -> list[tuple[Any, ...]]:
        nonlocal room
        items = value if isinstance(value, tuple) else ()
        # A pickle can name one tuple many times over.
        room -= len(items)
        if room < 0:
            raise Damaged(f"it holds more than the limit of {limits.VALUES:,} values")
        return [each for each in items if isinstance(each, tuple) and len(each) >= 2]

    rows = (row for method in tuples_in(_outline(data)) for row in tuples_in(method[1]))
    tables = [row[1] for row in rows if row[0] == "operators"]
    if not tables:
        raise Damaged("its bytecode has no table of operators")
    for name, overload, *_ in (operator[:2] for table in tables for operator in tuples_in(table)):
        if not all(isinstance(each, str) and len(each) < 1000 for each in (name, overload)):
            raise Damaged("an operator in its bytecode has no name")
        names[join_name(name, overload)] = None
    return list(names)


def _outline(data: bytes) -> Any:
    """The tuples and strings that a pickle would build, with `None` for all else. Nothing in it is run."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    try:
        for number, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if number > _MOST_OPCODES:
                raise Damaged(f"its bytecode is longer than the limit of {_MOST_OPCODES:,} opcodes")
            if opcode.name == "STOP":
                break
            _step(opcode, argument, stack, marks, memo)
        return stack[-1]
    except (ValueError, LookupError, DeprecationWarning) as error:
        raise Damaged("its bytecode is not a whole pickle") from error


def _step(opcode: Any, argument: Any, stack: list[Any], marks: list[int], memo: dict[Any, Any]) -> None:
    name = opcode.name
    if name == "MARK":
        marks.append(len(stack))
    elif name in _TEXTS:
        stack.append(argument)
    elif name.endswith(("PUT", "MEMOIZE")):
        memo[len(memo) if argument is None else argument] = stack[-1]
    elif name.endswith("GET"):
        stack.append(memo[argument])
    else:
        takes = opcode.stack_before
        marked = pickletools.markobject in takes
        start = marks.pop() - takes.index(pickletools.markobject) if marked else len(stack) - len(takes)
        if start < 0:
            raise IndexError(start)
        stack[start:] = [tuple(stack[start:])] if name in _TUPLES else [None] * len(opcode.stack_after)
