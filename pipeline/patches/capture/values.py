"""What an expression is known to be, without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from . import guards
from .guards import Guard
from .modules import Module

_MOST_OPTIONS = 24


@dataclass(frozen=True)
class Constant:
    value: Any


@dataclass(frozen=True)
class Imported:
    dotted: str


@dataclass(frozen=True)
class Flags:
    """The parsed command line, which a manifest calls `flags`."""


@dataclass(frozen=True)
class Formula:
    """A value that is worked out at run time: from flags, imported names, or something unreadable."""

    tree: ast.expr
    dotted: str | None = None
    """The module-level name that holds it, if any."""


@dataclass(eq=False)
class Items:
    """A list, tuple or set; or a dict, as its pairs. An item appended under an `if` keeps that guard."""

    items: list[tuple[Guard, Value]]
    is_dict: bool = False
    complete: bool = True


@dataclass(eq=False)
class Scope:
    module: Module
    prefix: str | None
    """The dotted name of the module or class; `None` inside a function, where names cannot be imported."""
    outer: Scope | None = None
    is_class: bool = False
    names: dict[str, Value] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)

    def dotted(self, name: str) -> str | None:
        return self.prefix and f"{self.prefix}.{name}"


@dataclass(frozen=True)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef
    scope: Scope
    dotted: str | None
    owner: Class | None = None
    receiver: Value | None = None


@dataclass(eq=False)
class Class:
    node: ast.ClassDef
    dotted: str | None
    bases: list[Value]
    members: Scope


@dataclass(eq=False)
class Instance:
    of: Class | None
    attributes: dict[str, Value] = field(default_factory=dict)
    made_under: Guard = ()


@dataclass(frozen=True)
class Choice:
    """A name that branches bind differently."""

    options: tuple[tuple[ast.expr, Value], ...]


Value = Constant | Imported | Flags | Formula | Items | Function | Class | Instance | Choice


def unknown(what: str) -> Formula:
    return Formula(guards.unreadable(what))


def options(value: Value, guard: Guard) -> Iterator[tuple[Guard, Value]]:
    """Each thing that a value can be under a guard, with the guard under which it is that."""
    if not isinstance(value, Choice):
        yield guard, value
        return
    for test, option in value.options:
        if (narrower := guards.narrow(guard, test)) is not None:
            yield from options(option, narrower)


def either(test: ast.expr, first: Value | None, second: Value | None) -> Value:
    """`first if test else second`. `None` is an unbound name, which no working program reads."""
    if first is None or second is None:
        bound = first or second
        assert bound is not None
        if guards.unreadable_part(test):
            return bound
        return Choice(((test if first else guards.negate(test), bound),))
    return first if first == second else one_of([(test, first), (guards.negate(test), second)])


def one_of(ways: list[tuple[ast.expr, Value]]) -> Value:
    """A choice, unless it has grown past all use."""
    choice = Choice(tuple(ways))
    return (
        choice
        if _breadth(choice) <= _MOST_OPTIONS
        else Formula(guards.too_long(ast.Tuple([test for test, _ in ways], ast.Load())))
    )


def _breadth(value: Value) -> int:
    return sum(_breadth(option) for _, option in value.options) if isinstance(value, Choice) else 1


def syntax(value: Value, otherwise: ast.expr) -> ast.expr:
    """The value as part of a condition."""
    match value:
        case Constant(value=literal):
            return ast.Constant(literal)
        case Flags():
            return ast.Name("flags", ast.Load())
        case Formula(tree=tree, dotted=dotted):
            return ast.Name(dotted, ast.Load()) if dotted and guards.unreadable_part(tree) else tree
        case Imported(dotted=str(dotted)) | Function(dotted=str(dotted)) if "." in dotted:
            return ast.Name(dotted, ast.Load())
        case Items(items=items, is_dict=False, complete=True) if not any(guard for guard, _ in items):
            return ast.Tuple([syntax(item, otherwise) for _, item in items], ast.Load())
    return otherwise


def truth(value: Value, otherwise: ast.expr) -> ast.expr:
    """The test that a value is true."""
    match value:
        case Choice(options=choices):
            ways = [guards.join(ast.And(), [test, truth(option, otherwise)]) for test, option in choices]
            return guards.join(ast.Or(), ways)
        case Function() | Class() | Flags():
            return ast.Constant(True)
        case Items(items=items, complete=True):
            return guards.join(ast.Or(), [guards.as_test(guard) for guard, _ in items])
    return syntax(value, otherwise)
