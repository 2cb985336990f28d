"""Interpret patch conditions for the applier. It shares no code with the baker, which it is a check on."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

from ..lookup import load

Test = Callable[[], bool]

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Is": operator.is_,
    "IsNot": operator.is_not,
    "In": lambda item, container: item in container,
    "NotIn": lambda item, container: item not in container,
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "USub": operator.neg,
    "Not": operator.not_,
    "Tuple": tuple,
    "List": list,
    "Set": set,
}


class _NotYet(Exception):
    """The answer needs `flags_from` or an imported name, which are for run time."""


class _Flags:
    def __init__(self, given: Mapping[str, Any], rest: Callable[[], Any]) -> None:
        self.__given, self.__rest = given, rest

    def __getattr__(self, name: str) -> Any:
        return self.__given[name] if name in self.__given else _attribute(self.__rest(), name)


def compile_test(
    when: Mapping[str, Any] | None, flags: Mapping[str, Any], flags_from: str | None
) -> bool | Test:
    """The answer if `flags` decides it, or else a function that asks anew at each call."""
    if when is None:
        return True
    tree = ast.parse(when["text"], mode="eval").body
    given = {**flags, **when.get("given", {})}
    imports = {dotted.rpartition(".")[2]: dotted for dotted in when["imports"]}
    find = functools.cache(load)

    def early(name: str) -> Any:
        if name == "flags":
            return _Flags(given, _not_yet)
        if imports[name] in ("builtins.getattr", "builtins.hasattr"):
            return load(imports[name], "a condition's imports")
        raise _NotYet

    def late(name: str) -> Any:
        if name != "flags":
            return find(imports[name], "a condition's imports")
        if flags_from and not given:
            rest = find(flags_from, "variant.flags_from")()
            return _Flags(rest, dict) if isinstance(rest, Mapping) else rest
        return _Flags(given, lambda: find(flags_from, "variant.flags_from")() if flags_from else {})

    def holds(node: ast.expr) -> bool:
        if (answer := decided(node)) is not None:
            return answer
        match node:
            case ast.BoolOp(op=connective, values=parts):
                return (any if isinstance(connective, ast.Or) else all)(map(holds, parts))
            case ast.UnaryOp(op=ast.Not(), operand=part):
                return not holds(part)
        return bool(_value(node, late))

    decided = functools.cache(lambda node: _decide(node, early))
    answer: bool | None = decided(tree)
    return functools.partial(holds, tree) if answer is None else answer


def _not_yet() -> Any:
    raise _NotYet


def _attribute(owner: Any, name: str) -> Any:
    if not isinstance(owner, Mapping):
        return getattr(owner, name)
    if name not in owner:
        raise AttributeError(f"nothing supplies the flag '{name}'")
    return owner[name]


def _decide(node: ast.expr, names: Callable[[str], Any]) -> bool | None:
    """Three-valued logic: `None` is not known yet."""
    match node:
        case ast.BoolOp(op=connective, values=parts):
            deciding, unknown = isinstance(connective, ast.Or), False
            for part in parts:
                answer = _decide(part, names)
                if answer is deciding:
                    return deciding
                unknown |= answer is None
            return None if unknown else not deciding
        case ast.UnaryOp(op=ast.Not(), operand=part):
            answer = _decide(part, names)
            return None if answer is None else not answer
    try:
        return bool(_value(node, names))
    except _NotYet:
        return None


def _value(node: ast.expr, names: Callable[[str], Any]) -> Any:
    def of(part: ast.expr) -> Any:
        return _value(part, names)

    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return names(name)
        case ast.Attribute(value=base, attr=name):
            return _attribute(of(base), name)
        case ast.Subscript(value=base, slice=index):
            return of(base)[of(index)]
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            return _function(node)(map(of, items))
        case ast.Dict(keys=keys, values=values):
            return {key and of(key): of(item) for key, item in zip(keys, values, strict=True)}
        case ast.UnaryOp(op=sign, operand=operand):
            return _function(sign)(of(operand))
        case ast.BinOp(left=left, op=operation, right=right):
            return _function(operation)(of(left), of(right))
        case ast.Call(func=function, args=arguments, keywords=keywords):
            return of(function)(*map(of, arguments), **{str(each.arg): of(each.value) for each in keywords})
        case ast.Compare(left=left, ops=tests, comparators=others):
            links = zip([left, *others], tests, others, strict=False)
            return all(_function(test)(of(first), of(second)) for first, test, second in links)
        case ast.BoolOp(op=connective, values=[*first, last]):
            deciding = (each for each in map(of, first) if bool(each) is isinstance(connective, ast.Or))
            result = next(deciding, node)
            return of(last) if result is node else result
    raise ValueError(f"a condition may not hold {ast.unparse(node)}")


def _function(node: ast.AST) -> Callable[..., Any]:
    return _FUNCTIONS[type(node).__name__]
