"""Static checks on a changed file: it compiles, and it has no new undefined name."""

from __future__ import annotations

import builtins
import dis
import warnings
from collections.abc import Iterator
from types import CodeType

from ...pysource.source import Unbakeable
from ...wording import listing

_IMPLICIT = {*dir(builtins), "__file__", "__path__", "__annotations__", "__builtins__", "__cached__"}


def check(label: str, old: bytes, new: bytes) -> None:
    try:
        undefined = undefined_names(_compile(new, label))
    except (SyntaxError, ValueError) as error:
        try:
            _compile(old, label)
        except (SyntaxError, ValueError) as earlier:
            raise Unbakeable(f"{label} does not compile: {earlier}") from None
        raise Unbakeable(f"{label} would not compile once baked: {error}") from None
    if undefined and (added := undefined - undefined_names(_compile(old, label))):
        raise Unbakeable(f"{label} would have the undefined name {listing(sorted(added))} once baked")


def undefined_names(module: CodeType) -> set[str]:
    """The globals that are read and that no statement binds. What a star import gives counts as such."""
    defined = _IMPLICIT | _operands(module, "STORE_NAME")
    read: set[str] = set()
    for code in _all_code(module):
        defined |= _operands(code, "STORE_GLOBAL")
        read |= _operands(code, "LOAD_GLOBAL") | (
            _operands(code, "LOAD_NAME") - _operands(code, "STORE_NAME")
        )
    return read - defined


def _compile(data: bytes, label: str) -> CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(data, label, "exec", dont_inherit=True)


def _all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_code(constant)


def _operands(code: CodeType, operation: str) -> set[str]:
    """The names that one kind of instruction takes. `dis` would cost more than compiling does."""
    operations, arguments = code.co_code[::2], code.co_code[1::2]
    # Since Python 3.11, the lowest bit of this one's argument is a flag.
    shift = operation == "LOAD_GLOBAL" and "PUSH_NULL" in dis.opmap
    names, place = set(), -1
    while (place := operations.find(dis.opmap[operation], place + 1)) >= 0:
        first = place
        while first and operations[first - 1] == dis.EXTENDED_ARG:
            first -= 1
        names.add(code.co_names[int.from_bytes(arguments[first : place + 1], "big") >> shift])
    return names
