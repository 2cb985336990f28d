"""The name by which a record imports a patch."""

from __future__ import annotations

import ast

from ...errors import InputError, Problem
from ..conditions.syntax import is_dotted_name
from .lookup import ValueLookup
from .values import ClassValue, Constant, Formula, FunctionValue, ImportedName, Items, Value


class UnnamedPatch(InputError):
    """A patch that may well be code, and that no import can name."""


def dotted_name_of(lookup: ValueLookup, value: Value, written: ast.expr) -> str:
    """Give the name that imports a patch. Raises `InputError` if it has none."""
    spelt = f"`{ast.unparse(written)[:80]}`"
    if isinstance(lookup.definition(value), Constant | Items):
        raise InputError(f"{spelt} is not a function or a class")
    if isinstance(value, FunctionValue) and value.receiver is not None:
        raise UnnamedPatch(f"{spelt} is a bound method")
    if isinstance(value, ImportedName | FunctionValue | ClassValue | Formula) and value.dotted:
        if not is_dotted_name(value.dotted):
            raise InputError(f"{spelt} is in a file that cannot be imported by name")
        if _is_rebound(lookup, value):
            raise InputError(f"{spelt} loses its name to a later definition")
        return value.dotted
    if isinstance(value, FunctionValue | ClassValue):
        raise UnnamedPatch(Problem(f"{spelt} is defined inside a function", fix="Move it to module level."))
    raise UnnamedPatch(Problem(f"{spelt} is computed at run time", fix="Give it a name at module level."))


def _is_rebound(lookup: ValueLookup, value: Value) -> bool:
    if not isinstance(value, FunctionValue | ClassValue) or not value.dotted:
        return False
    final = lookup.definition(ImportedName(value.dotted))
    return isinstance(final, FunctionValue | ClassValue) and final.node is not value.node
