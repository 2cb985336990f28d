"""What an expression is known to be, without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...pysource.bindings import Function
from ...pysource.source import Source
from . import guards
from .guards import Guard

_MOST_OPTIONS = 24


@dataclass(frozen=True)
class Constant:
    """A literal, or what is worked out from literals alone."""

    value: Any


@dataclass(frozen=True)
class ImportedName:
    """Something that is known by the dotted name that imports it."""

    dotted: str


@dataclass(frozen=True)
class TableItem:
    """An entry of an imported table, under a literal key."""

    dotted: str
    """The table's dotted name, with the subscripts."""
    tree: ast.expr = field(compare=False)
    """The same as part of a condition."""


@dataclass(frozen=True)
class FlagsObject:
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
    """`False`: it may hold further items, which cannot be read."""

    @property
    def is_fixed(self) -> bool:
        """Whether it holds exactly these items, whatever the flags."""
        return self.complete and not any(guard for guard, _ in self.items)

    def at(self, place: int) -> Value:
        """Give an item without its guard."""
        _, item = self.items[place]
        return item


@dataclass(eq=False)
class Namespace:
    """The values that the names of a module, a class body or a call hold at one point of a walk."""

    module: Source
    prefix: str | None
    """The dotted name of the module or class; `None` inside a function, where names cannot be imported."""
    outer: Namespace | None = None
    is_class: bool = False
    names: dict[str, Value] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    """The modules that have been imported with `*`."""
    times: dict[str, int] = field(default_factory=dict)
    """For each name, how many patches the walk had met when it was bound."""

    @property
    def top_level(self) -> Namespace:
        """The namespace of its module."""
        return self.outer.top_level if self.outer else self

    def time_of(self, name: str, default: int) -> int:
        """Give the time at which a name that is seen here was bound."""
        if name in self.times or self.outer is None:
            return self.times.get(name, default)
        return self.outer.time_of(name, default)

    def dotted(self, name: str) -> str | None:
        """Give the name by which one of its names can be imported, if there is one."""
        return f"{self.prefix}.{name}" if self.prefix else None


@dataclass(frozen=True)
class FunctionValue:
    """A function, with the namespace that it closes over."""

    node: Function
    namespace: Namespace
    dotted: str | None
    owner: ClassValue | None = None
    """For a method: the class that defines it."""
    receiver: Value | None = None
    """For a bound method: its first argument."""


@dataclass(eq=False)
class ClassValue:
    """A class whose body has been walked."""

    node: ast.ClassDef
    dotted: str | None
    bases: list[Value]
    members: Namespace


@dataclass(eq=False)
class Instance:
    """An object of a class with source, or a plain record of attributes."""

    of: ClassValue | None
    attributes: dict[str, Value] = field(default_factory=dict)
    made_under: Guard = ()


@dataclass(frozen=True)
class Alternatives:
    """A value that depends on the branch that was taken: each test, with the value where it holds."""

    options: tuple[tuple[ast.expr, Value], ...]


Value = (
    Constant
    | ImportedName
    | TableItem
    | FlagsObject
    | Formula
    | Items
    | FunctionValue
    | ClassValue
    | Instance
    | Alternatives
)


def unknown(what: str) -> Formula:
    """Make a value that cannot be read. `what` names it in messages."""
    return Formula(guards.unreadable(what))


def flag(name: str) -> Formula:
    """Make the value `flags.name`."""
    return Formula(ast.Attribute(_flags(), name, ast.Load()))


def optional_flag(name: Constant, default: Constant) -> Formula:
    """Make the value `getattr(flags, name, default)`."""
    arguments = [_flags(), ast.Constant(name.value), ast.Constant(default.value)]
    return Formula(ast.Call(ast.Name("builtins.getattr", ast.Load()), arguments, []))


def _flags() -> ast.expr:
    return ast.Name("flags", ast.Load())


def options(value: Value, guard: Guard) -> Iterator[tuple[Guard, Value]]:
    """Give each thing that a value can be under a guard, with the guard under which it is that."""
    if not isinstance(value, Alternatives):
        yield guard, value
        return
    for test, option in value.options:
        narrower = guards.narrow(guard, test)
        if narrower is not None:
            yield from options(option, narrower)


def either(test: ast.expr, first: Value | None, second: Value | None) -> Value:
    """Make `first if test else second`. `None` is an unbound name, which no working program reads."""
    if first is not None and first == second:
        return first
    branches = [(test, first), (guards.negate(test), second)]
    bound = [(holds, value) for holds, value in branches if value is not None]
    match bound:
        case [(_, value)] if guards.unreadable_part(test):
            return value
        case [only]:
            return Alternatives((only,))
    return one_of(bound)


def one_of(ways: list[tuple[ast.expr, Value]]) -> Value:
    """Make alternatives, or an unreadable value if they have grown past all use."""
    alternatives = Alternatives(tuple(ways))
    if _breadth(alternatives) <= _MOST_OPTIONS:
        return alternatives
    return Formula(guards.too_long(ast.Tuple([test for test, _ in ways], ast.Load())))


def _breadth(value: Value) -> int:
    if isinstance(value, Alternatives):
        return sum(_breadth(option) for _, option in value.options)
    return 1


def syntax(value: Value, otherwise: ast.expr) -> ast.expr:
    """Spell a value as part of a condition, or give `otherwise` if it has no such spelling."""
    match value:
        case Constant(value=literal):
            return ast.Constant(literal)
        case FlagsObject():
            return _flags()
        case Formula(tree=tree, dotted=str(dotted)) if guards.unreadable_part(tree):
            return ast.Name(dotted, ast.Load())
        case Formula(tree=tree) | TableItem(tree=tree):
            return tree
        case ImportedName(dotted=str(dotted)) | FunctionValue(dotted=str(dotted)) if "." in dotted:
            return ast.Name(dotted, ast.Load())
        case Items(items=items, is_dict=False, is_fixed=True):
            return ast.Tuple([syntax(item, otherwise) for _, item in items], ast.Load())
    return otherwise


def truth(value: Value, otherwise: ast.expr) -> ast.expr:
    """Make the test that a value is true, or give `otherwise` if there is none."""
    match value:
        case Alternatives(options=choices):
            ways = [guards.join(ast.And(), [test, truth(option, otherwise)]) for test, option in choices]
            return guards.join(ast.Or(), ways)
        case FunctionValue() | ClassValue() | FlagsObject():
            return ast.Constant(True)
        case Items(items=items, complete=True):
            return guards.join(ast.Or(), [guards.as_test(guard) for guard, _ in items])
    return syntax(value, otherwise)
