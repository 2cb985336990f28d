"""Interpret patch conditions for the applier. It shares no code with the baker, which it is a check on."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

from ...formats.monkey import MonkeyCondition, MonkeyPlan
from ..lookup import load
from .assumptions import with_assumptions

Test = Callable[[], bool]
"""Says whether a condition holds now."""
_Names = Callable[[str], object]
"""Gives the value of a name in a condition."""

_FUNCTIONS: dict[str, Callable[..., object]] = {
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
    """The build-time flags as attributes, ahead of those that `rest` gives."""

    def __init__(self, given: Mapping[str, object], rest: Callable[[], object]) -> None:
        self.__given = given
        self.__rest = rest

    def __getattr__(self, name: str) -> object:
        if name in self.__given:
            return self.__given[name]
        return _attribute(self.__rest(), name)


def compile_condition(when: MonkeyCondition | None, plan: MonkeyPlan) -> bool | Test:
    """Return the answer if the plan decides it, or else a function that asks anew at each call."""
    if when is None:
        return True
    imports = {dotted.rpartition(".")[2]: dotted for dotted in when.imports}
    tree = with_assumptions(ast.parse(when.text, mode="eval").body, imports, plan.assume)
    evaluator = _Evaluator({**plan.flags, **when.given}, plan.flags_from, imports)
    answer = evaluator.decided(tree)
    if answer is None:
        return functools.partial(evaluator.holds, tree)
    return answer


class _Evaluator:
    """Gives the names of one condition their values, at build time and at run time."""

    def __init__(self, given: Mapping[str, object], flags_from: str | None, imports: dict[str, str]) -> None:
        self._given = given
        self._flags_from = flags_from
        self._imports = imports
        self._load = functools.cache(load)
        self._decided: dict[ast.expr, bool | None] = {}

    def decided(self, node: ast.expr) -> bool | None:
        """Say what the build-time flags make of a part of the condition; `None` if they leave it open."""
        if node not in self._decided:
            self._decided[node] = _decide(node, self._at_build_time)
        return self._decided[node]

    def holds(self, node: ast.expr) -> bool:
        """Say whether a part of the condition holds now."""
        answer = self.decided(node)
        if answer is not None:
            return answer
        match node:
            case ast.BoolOp(op=ast.Or(), values=parts):
                return any(map(self.holds, parts))
            case ast.BoolOp(op=ast.And(), values=parts):
                return all(map(self.holds, parts))
            case ast.UnaryOp(op=ast.Not(), operand=part):
                return not self.holds(part)
        return bool(_value(node, self._at_run_time))

    def _at_build_time(self, name: str) -> object:
        if name == "flags":
            return _Flags(self._given, _not_yet)
        if self._imports[name].startswith("builtins."):
            return self._at_run_time(name)
        raise _NotYet

    def _look_up(self, function: Callable[..., object], owner: object, *arguments: object) -> object:
        """Call `getattr` or `hasattr`. A mapping's keys count as attributes."""
        if isinstance(owner, Mapping):
            owner = _Flags(owner, dict)
        elif isinstance(owner, _Flags) and not self._flags_from:
            owner = _Flags(self._given, dict)
        return function(owner, *arguments)

    def _at_run_time(self, name: str) -> object:
        if name != "flags":
            value = self._load(self._imports[name], "a condition's imports")
            if value is getattr or value is hasattr:
                return functools.partial(self._look_up, value)
            return value
        if self._given or not self._flags_from:
            return _Flags(self._given, self._run_time_flags)
        # With nothing to put ahead of it, a function that takes the flags gets the user's own object.
        flags = self._run_time_flags()
        if isinstance(flags, Mapping):
            return _Flags(flags, dict)
        return flags

    def _run_time_flags(self) -> object:
        if not self._flags_from:
            return {}
        return self._load(self._flags_from, "variant.flags_from")()


def _not_yet() -> object:
    raise _NotYet


def _attribute(owner: object, name: str) -> object:
    if not isinstance(owner, Mapping):
        return getattr(owner, name)
    if name not in owner:
        raise AttributeError(f"nothing supplies the flag '{name}'")
    return owner[name]


def _decide(node: ast.expr, names: _Names) -> bool | None:
    """Evaluate in three-valued logic, where `None` is not known yet."""
    match node:
        case ast.BoolOp(op=connective, values=parts):
            deciding = isinstance(connective, ast.Or)
            result: bool | None = not deciding
            for part in parts:
                answer = _decide(part, names)
                if answer is deciding:
                    return deciding
                if answer is None:
                    result = None
            return result
        case ast.UnaryOp(op=ast.Not(), operand=part):
            answer = _decide(part, names)
            if answer is None:
                return None
            return not answer
    try:
        return bool(_value(node, names))
    except _NotYet:
        return None


def _value(node: ast.expr, names: _Names) -> Any:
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
            return {of(key): of(item) for key, item in zip(keys, values, strict=True) if key}
        case ast.UnaryOp(op=sign, operand=operand):
            return _function(sign)(of(operand))
        case ast.BinOp(left=left, op=operation, right=right):
            return _function(operation)(of(left), of(right))
        case ast.Call(func=function, args=arguments, keywords=keywords):
            return of(function)(*map(of, arguments), **{str(word.arg): of(word.value) for word in keywords})
        case ast.Compare(left=left, ops=tests, comparators=others):
            links = zip([left, *others], tests, others, strict=False)
            return all(_function(test)(of(first), of(second)) for first, test, second in links)
        case ast.BoolOp():
            return _short_circuit(node, names)
    raise ValueError(f"a condition may not hold {ast.unparse(node)}")


def _short_circuit(node: ast.BoolOp, names: _Names) -> object:
    """Give the operand that `and` or `or` would."""
    deciding = isinstance(node.op, ast.Or)
    for part in node.values[:-1]:
        value = _value(part, names)
        if bool(value) is deciding:
            return value
    return _value(node.values[-1], names)


def _function(node: ast.AST) -> Callable[..., object]:
    return _FUNCTIONS[type(node).__name__]
