"""Bases and members of classes, as far as source shows them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from .bindings import Scope, dotted
from .definition import Definition, Key, defined_by
from .source import Source

T = TypeVar("T")

Replaced = Mapping[Key, Sequence[Definition]]
"""The classes that are put in the place of others."""

_Base = Definition | type | str
"""A class with source, a built-in class, or the text of any other base."""

_PLAIN_BASES = {"ABC", "Generic", "Protocol"}


class Resolver(Protocol):
    """The part of `SourceIndex` that finds what a base class means."""

    def expression(self, source: Source, node: ast.AST, at: ast.stmt | None = None) -> Definition | None:
        """Find what `a.b.c` means at the top level of a module."""

    def through_aliases(self, found: Definition) -> Definition:
        """Follow assignments of one name to another, to their end."""


@dataclass
class Ancestry:
    """A class and all that it inherits from."""

    classes: list[Definition] = field(default_factory=list)
    """The class and its bases that have source, each before its own bases."""
    builtins: list[type] = field(default_factory=lambda: [object])
    unknown: list[str] = field(default_factory=list)
    """Bases whose members the source does not show."""


def resolution_order(
    cls: T,
    bases_of: Callable[[T], Sequence[T]],
    *,
    identity: Callable[[T], Hashable] = lambda cls: cls,
    ahead_of: Callable[[T], Sequence[T]] = lambda cls: (),
) -> list[T]:
    """List a class and its bases in the order in which a member is looked for.

    A shared base comes after all the classes that extend it. `ahead_of` gives those that replace a class.
    """
    seen: set[Hashable] = set()
    last_first: list[T] = []

    def visit(current: T) -> None:
        if identity(current) in seen:
            return
        seen.add(identity(current))
        for base in reversed(bases_of(current)):
            visit(base)
        last_first.append(current)
        for replacement in reversed(ahead_of(current)):
            visit(replacement)

    visit(cls)
    return last_first[::-1]


def class_node(found: Definition) -> ast.ClassDef | None:
    """Give its `class` statement, also when the name is bound again later, as in `K = decorate(K)`."""
    if found.origin:
        return class_node(found.origin)
    if isinstance(found.node, ast.ClassDef):
        return found.node
    if len(found.path) == 1:
        for binding in reversed(found.source.scope.names.get(found.path[0], [])):
            if isinstance(binding.node, ast.ClassDef):
                return binding.node
    return None


def bases(index: Resolver, found: Definition) -> list[tuple[ast.expr, Definition | None]]:
    """List the direct bases of a class: each as it is written, and what it means if the source tells."""
    found = found.origin or found
    node = class_node(found)
    if node is None:
        return []
    resolved = []
    for written in node.bases:
        if isinstance(written, ast.Subscript):
            written = written.value
        base = index.expression(found.source, written, node)
        if base:
            base = index.through_aliases(base)
        resolved.append((written, base))
    return resolved


def ancestry(index: Resolver, found: Definition, replaced: Replaced | None = None) -> Ancestry:
    """Find all the bases of a class, at any depth."""

    def bases_of(cls: _Base) -> Sequence[_Base]:
        return _direct_bases(index, cls) if isinstance(cls, Definition) else ()

    def identity(cls: _Base) -> Hashable:
        return cls.node if isinstance(cls, Definition) else cls

    def replacements(cls: _Base) -> Sequence[_Base]:
        if replaced and isinstance(cls, Definition):
            return replaced.get(cls.key, ())
        return ()

    result = Ancestry()
    order: list[_Base] = resolution_order(found, bases_of, identity=identity, ahead_of=replacements)
    for cls in order:
        if isinstance(cls, Definition):
            result.classes.append(cls)
        elif isinstance(cls, type):
            result.builtins.append(cls)
        else:
            result.unknown.append(cls)
    return result


def _direct_bases(index: Resolver, found: Definition) -> list[_Base]:
    direct: list[_Base] = []
    for written, base in bases(index, found):
        name = ".".join(dotted(written))
        if name.rpartition(".")[2] in _PLAIN_BASES:
            continue
        builtin = getattr(builtins, name, None)
        if base and class_node(base):
            direct.append(base)
        elif base is None and isinstance(builtin, type):
            direct.append(builtin)
        else:
            direct.append(ast.unparse(written))
    return direct


def member(
    index: Resolver, owner: Definition, name: str, replaced: Replaced | None = None
) -> Definition | None:
    """Find a member that the class defines or inherits."""
    if own := _own_member(owner, name):
        return own
    if class_node(owner) is None:
        return None
    ancestors = ancestry(index, owner, replaced)
    for base in ancestors.classes:
        if held := _own_member(base, name):
            return Definition(owner.source, (*owner.path, held.path[-1]), held.kind, held.node, held)
    if any(name in dir(builtin) for builtin in ancestors.builtins):
        return Definition(owner.source, (*owner.path, name), "function")
    return None


def member_names(index: Resolver, owner: Definition) -> list[str]:
    """List the names that the bodies of a class and its bases bind."""
    nodes = [class_node(cls) for cls in ancestry(index, owner).classes]
    return [name for node in nodes if node for name in Scope(node.body, "").names]


def _own_member(owner: Definition, name: str) -> Definition | None:
    # A private name is written `__x` in the class body, and stored as `_Class__x`.
    prefix = f"_{owner.path[-1].lstrip('_')}"
    written = stored = name
    if name.startswith(f"{prefix}__"):
        written = name.removeprefix(prefix)
    if written.startswith("__") and not written.endswith("__"):
        stored = prefix + written
    path = (*owner.path, stored)
    if assignments := owner.source.scope.attributes.get(path):
        return Definition(owner.source, path, "value", assignments[-1])
    node = class_node(owner)
    if node is None:
        return None
    names = Scope(node.body, owner.source.package).names
    bindings = names.get(name) or names.get(written)
    if not bindings or bindings[-1].kind == "delete":
        return None
    return defined_by(owner.source, path, bindings[-1])


def decorator_names(node: ast.AST | None) -> list[str]:
    """List the last part of each decorator's name, whether it is called or not; `""` if it has none."""
    names = []
    for decorator in getattr(node, "decorator_list", ()):
        if isinstance(decorator, ast.Call):
            decorator = decorator.func
        parts = dotted(decorator) or ("",)
        names.append(parts[-1])
    return names


def class_hook(index: Resolver, found: Definition, *, own: bool) -> str | None:
    """Name what may act on a class as it is made: a metaclass, or the `__init_subclass__` of a base.

    With `own`, the question is about a subclass of `found`, so its own `__init_subclass__` counts.
    """
    ancestors = ancestry(index, found)
    for cls in ancestors.classes:
        if _has_metaclass(cls):
            return f"the metaclass of {cls.qualname}"
        if (own or cls is not found) and _own_member(cls, "__init_subclass__"):
            return f"{cls.qualname}.__init_subclass__"
    if ancestors.unknown:
        return f"the base {ancestors.unknown[0]}, which has no source,"
    return None


def _has_metaclass(cls: Definition) -> bool:
    node = class_node(cls)
    if node is None:
        return False
    metaclasses = [keyword.value for keyword in node.keywords if keyword.arg == "metaclass"]
    return any(dotted(metaclass)[-1:] != ("ABCMeta",) for metaclass in metaclasses)
