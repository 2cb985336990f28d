"""Follow a loaded patch through the functions that it names, to see which globals it calls."""

from __future__ import annotations

import dis
import functools
import gc
import inspect
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType

from ..nested_code import codes_in
from .members import function_of

_ONLY_LOOK = ("super", "isinstance", "issubclass")


def called_globals(patch: object, package: str) -> dict[str, set[str]]:
    """Return, for each module of a package that a patch's code leads into, the globals that it may call."""
    called: dict[str, set[str]] = {}
    pending = [patch]
    seen = {}
    while pending:
        value = function_of(pending.pop())
        if id(value) in seen:
            continue
        seen[id(value)] = value
        pending += _held_by(value, package)
        if type(value) is FunctionType and _is_in(value.__globals__.get("__name__"), package):
            names = called.setdefault(value.__globals__["__name__"], set())
            for code in codes_in(value.__code__):
                names.update(_called_in(code))
                pending += _named_in(code, value.__globals__, package)
    return called


def _is_in(module: object, package: str) -> bool:
    return str(module).partition(".")[0] == package


def _held_by(value: object, package: str) -> list[object]:
    """List a class's members, and what a decorator or `partial` has wrapped."""
    if type(value) is FunctionType:
        # A cell that is still empty refers to nothing.
        return [*gc.get_referents(*value.__closure__ or ()), vars(value).get("__wrapped__")]
    if type(value) is functools.partial:
        return [value.func]
    if type(value) is MethodType:
        return [value.__func__, value.__self__]
    if issubclass(type(value), type):
        return [*vars(value).values()] if _is_in(vars(value).get("__module__"), package) else []
    if _is_in(type(value).__module__, package):
        return [type(value)]
    return [inspect.getattr_static(value, "__wrapped__", None)] if callable(value) else []


def _called_in(code: CodeType) -> Iterator[str]:
    """Yield the globals that the code reads, but for those that it only tests a type or an identity by."""
    is_looking = False
    for instruction, following in itertools.pairwise(dis.get_instructions(code)):
        if instruction.opname.startswith(("CALL", "LOAD_SUPER_ATTR")):
            is_looking = False
        elif instruction.opname == "LOAD_GLOBAL":
            is_looking = is_looking or instruction.argval in _ONLY_LOOK
            if not is_looking and following.opname != "IS_OP":
                yield instruction.argval


def _named_in(code: CodeType, namespace: dict[str, object], package: str) -> Iterator[object]:
    for name in code.co_names:
        value = namespace.get(name)
        if not issubclass(type(value), ModuleType):
            yield value
        elif _is_in(vars(value).get("__name__"), package):
            yield from (vars(value).get(attribute) for attribute in code.co_names)
