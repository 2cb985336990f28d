"""Bases and members of classes, as far as source shows them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .bindings import Scope, dotted
from .definition import Definition, Key

if TYPE_CHECKING:
    from .index import SourceIndex

Replaced = Mapping[Key, Sequence[Definition]]
"""The classes that patches put in the place of others."""

_PLAIN_BASES = {"ABC", "Generic", "Protocol"}


@dataclass
class Ancestry:
    classes: list[Definition] = field(default_factory=list)
    """The class and its bases that have source, each before its own bases."""
    builtins: list[type] = field(default_factory=lambda: [object])
    unknown: list[str] = field(default_factory=list)
    """Bases whose members the source does not show."""


def class_node(found: Definition) -> ast.ClassDef | None:
    """Its `class` statement, also when the name is bound again later, as in `K = decorate(K)`."""
    if isinstance(found.node, ast.ClassDef):
        return found.node
    bound = found.source.scope.names.get(found.path[0], []) if len(found.path) == 1 else []
    return next((each.node for each in reversed(bound) if isinstance(each.node, ast.ClassDef)), None)


def bases(index: SourceIndex, found: Definition) -> list[tuple[ast.expr, Definition | None]]:
    node = class_node(found)
    written = [each.value if isinstance(each, ast.Subscript) else each for each in node.bases] if node else []
    resolved = [index.expression(found.source, each, node) for each in written]
    return [
        (each, base and index.through_aliases(base)) for each, base in zip(written, resolved, strict=True)
    ]


def ancestry(index: SourceIndex, found: Definition, replaced: Replaced | None = None) -> Ancestry:
    result = Ancestry()

    def visit(current: Definition, below: tuple[ast.stmt | None, ...]) -> None:
        if current.node in below:
            return
        for other in (replaced or {}).get(current.key, ()):
            visit(other, (*below, current.node))
        # Keeping the last visit puts a shared base after all the classes that extend it.
        result.classes = [*(each for each in result.classes if each.node is not current.node), current]
        for written, base in bases(index, current):
            name = ".".join(dotted(written))
            if name.rpartition(".")[2] in _PLAIN_BASES:
                continue
            if base and class_node(base):
                visit(base, (*below, current.node))
            elif base is None and isinstance(builtin := getattr(builtins, name, None), type):
                result.builtins.append(builtin)
            else:
                result.unknown.append(ast.unparse(written))

    visit(found, ())
    return result


def member(
    index: SourceIndex, owner: Definition, name: str, replaced: Replaced | None = None
) -> Definition | None:
    """A member that the class defines or inherits."""
    if own := _own_member(owner, name):
        return own
    if class_node(owner) is None:
        return None
    line = ancestry(index, owner, replaced)
    path = (*owner.path, name)
    for base in line.classes:
        if held := _own_member(base, name):
            return Definition(owner.source, (*owner.path, held.path[-1]), held.kind, held.node, held)
    if any(name in dir(each) for each in line.builtins):
        return Definition(owner.source, path, "function")
    return None


def member_names(index: SourceIndex, owner: Definition) -> list[str]:
    nodes = (class_node(each) for each in ancestry(index, owner).classes)
    return [name for node in nodes if node for name in Scope(node.body, "").names]


def _own_member(owner: Definition, name: str) -> Definition | None:
    # A private name is written one way in the class body and stored another.
    prefix = f"_{owner.path[-1].lstrip('_')}"
    written = name.removeprefix(prefix) if name.startswith(f"{prefix}__") else name
    is_private = written.startswith("__") and not written.endswith("__")
    path = (*owner.path, prefix + written if is_private else name)
    if assigned := owner.source.scope.attributes.get(path):
        return Definition(owner.source, path, "value", assigned[-1])
    node = class_node(owner)
    names = Scope(node.body, owner.source.package).names if node else {}
    bound = names.get(name) or names.get(written)
    if not bound or bound[-1].kind == "delete":
        return None
    last = bound[-1]
    return Definition(
        owner.source, path, last.kind if last.kind in ("function", "class") else "value", last.node
    )


def decorator_names(node: ast.AST | None) -> list[str]:
    """The last part of each decorator's name, whether it is called or not."""
    written = [
        each.func if isinstance(each, ast.Call) else each for each in getattr(node, "decorator_list", ())
    ]
    return [(dotted(each) or ("",))[-1] for each in written]


def class_hook(index: SourceIndex, found: Definition, *, own: bool) -> str | None:
    """What may act on a class as it is made: a metaclass, or the `__init_subclass__` of a base.

    With `own`, the question is about a subclass of `found`, so its own `__init_subclass__` counts.
    """
    line = ancestry(index, found)
    for each in line.classes:
        node = class_node(each)
        for keyword in node.keywords if node else ():
            if keyword.arg == "metaclass" and dotted(keyword.value)[-1:] != ("ABCMeta",):
                return f"the metaclass of {each.qualname}"
        if (own or each is not found) and _own_member(each, "__init_subclass__"):
            return f"{each.qualname}.__init_subclass__"
    return f"the base {line.unknown[0]}, which has no source," if line.unknown else None
