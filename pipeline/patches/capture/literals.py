"""The operators and methods of text, lists and dicts that adaptors build their tables with."""

from __future__ import annotations

import ast

from .guards import Guard
from .values import Constant, Formula, Items, Value, optional_flag

LONGEST = 10_000
"""The length from which a text or a list is no longer worked out."""

_TEXT_METHODS = ("strip", "lstrip", "rstrip", "lower", "upper", "replace", "format")


def container_operation(node: ast.expr, operands: list[Value]) -> Value | None:
    """Give the result of adding texts or lists, or of a key in a dict; `None` for anything else."""
    match node, operands:
        case ast.BinOp(op=ast.Add()), [Constant(value=str(left)), Constant(value=str(right))]:
            if len(left) + len(right) < LONGEST:
                return Constant(left + right)
        case ast.BinOp(op=ast.Add()), [Items() as first, Items() as second]:
            items = (first.items + second.items)[:LONGEST]
            return Items(items, complete=first.complete and second.complete and len(items) < LONGEST)
        case ast.Subscript(), [Items(is_dict=True, complete=True) as table, Constant() as key]:
            for guard, pair in reversed(table.items):
                if isinstance(pair, Items) and pair.at(0) == key:
                    return None if guard else pair.at(1)
    return None


def text_method(text: str, method: str, given: list[Value]) -> Value | None:
    """Give the result of a method of a text, if it is a harmless one and its arguments are texts."""
    texts = [value.value for value in given if isinstance(value, Constant) and isinstance(value.value, str)]
    if method not in _TEXT_METHODS or len(texts) < len(given):
        return None
    # A format with a width, or a replacement that grows, could fill the memory.
    if ":" in text or len(text) > 1000:
        return None
    try:
        return Constant(getattr(text, method)(*texts))
    except (TypeError, ValueError, LookupError, AttributeError):
        return None


def method_of_variable(read: ast.expr, method: str, given: list[Value]) -> Value | None:
    """Spell `os.getenv(name, "").lower()` as a condition can: as a call of `str.lower`."""
    match read:
        case ast.Call(ast.Name("os.getenv")) if method in _TEXT_METHODS and not given:
            function = ast.Name(f"builtins.str.{method}", ast.Load())
            return Formula(ast.Call(function, [read], []))
    return None


def flag_or_default(given: list[Value]) -> Value | None:
    """Give `flags.get(name, default)`, for flags in a mapping. A condition reads them as attributes."""
    match given:
        case [Constant(value=str()) as name]:
            return optional_flag(name, Constant(None))
        case [Constant(value=str()) as name, Constant() as default]:
            return optional_flag(name, default)
    return None


def items_method(owner: Items, method: str, given: list[Value], guard: Guard) -> Value | None:
    """Apply a method of a list, set or dict under a guard, and give its result; `None` if that is unknown."""
    match method, given:
        case "append" | "add", [item]:
            owner.items.append((guard, item))
        case "extend" | "update", [Items() as more] if more.is_dict == owner.is_dict:
            owner.items += [((*guard, *own), item) for own, item in more.items]
            owner.complete &= more.complete
        case "items", []:
            return Items(owner.items, complete=owner.complete)
        case "keys", []:
            return _column(owner, 0)
        case "values", []:
            return _column(owner, 1)
        case "get" | "copy" | "index" | "count" | "issubset" | "issuperset", _:
            return None
        case _:
            # Any other method may change it in any way.
            owner.items = []
            owner.complete = False
            return None
    return Constant(None)


def _column(table: Items, place: int) -> Items:
    column = [(guard, pair.at(place)) for guard, pair in table.items if isinstance(pair, Items)]
    return Items(column, complete=table.complete)
