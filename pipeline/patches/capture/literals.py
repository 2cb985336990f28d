"""The methods of text, lists and dicts that adaptors build their tables with."""

from __future__ import annotations

import ast

from .guards import Guard
from .values import Constant, Formula, Items, Value

_TEXT_METHODS = ("strip", "lstrip", "rstrip", "lower", "upper", "replace", "format")


def use_text(text: str, method: str, given: list[Value]) -> Value | None:
    arguments = [each.value for each in given if isinstance(each, Constant) and isinstance(each.value, str)]
    # A format with a width, or a replacement that grows, could fill the memory.
    if method not in _TEXT_METHODS or len(arguments) < len(given) or ":" in text or len(text) > 1000:
        return None
    try:
        return Constant(getattr(text, method)(*arguments))
    except (TypeError, ValueError, LookupError, AttributeError):
        return None


def flag_or_default(given: list[Value]) -> Value | None:
    """`flags.get(name, default)`, where the flags are a mapping. A condition reads them as attributes."""
    match [*given, Constant(None)][:2]:
        case [Constant(value=str(name)), Constant(value=default)]:
            arguments = [ast.Name("flags", ast.Load()), ast.Constant(name), ast.Constant(default)]
            return Formula(ast.Call(ast.Name("builtins.getattr", ast.Load()), arguments, []))
    return None


def use_items(owner: Items, method: str, given: list[Value], guard: Guard) -> Value | None:
    match method, given:
        case "append" | "add", [item]:
            owner.items.append((guard, item))
        case "extend" | "update", [Items() as more] if more.is_dict == owner.is_dict:
            owner.items += [((*guard, *own), item) for own, item in more.items]
            owner.complete &= more.complete
        case "items", []:
            return Items(owner.items, complete=owner.complete)
        case "keys" | "values", []:
            pairs = [(own, pair) for own, pair in owner.items if isinstance(pair, Items)]
            side = int(method == "values")
            return Items([(own, pair.items[side][1]) for own, pair in pairs], complete=owner.complete)
        case "get" | "copy" | "index" | "count", _:
            return None
        case _:
            owner.items, owner.complete = [], False
    return Constant(None)
