"""Prove that a `def` in a class body is what assigning the function to the class gives."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...pysource import classes
from ...pysource.bindings import Function, Scope, dotted
from ...pysource.definition import Definition
from ...pysource.importtime import defaults_of
from ...pysource.source import NotInlined
from ..planning.plan import Plan, Site

_KINDS = ("staticmethod", "classmethod", "property")


def check_method(plan: Plan, site: Site, function: Function, *, saved: bool) -> tuple[set[str], str | None]:
    """The names of the class body, and the decorator that keeps the kind. Raises `NotInlined`."""
    target, name = site.target, site.target.path[-1]
    if saved:
        raise NotInlined("its module saves the original method")
    scope, owner, body = target.source.scope, target, target.source.tree.body
    for depth, part in enumerate(target.path[:-1], 1):
        binding = scope.only(part)
        if binding is None or not isinstance(binding.node, ast.ClassDef):
            raise NotInlined(f"{part} is not defined by one `class` statement")
        owner = Definition(target.source, target.path[:depth], "class", binding.node)
        _check_owner(plan, owner, name)
        body = binding.node.body
        scope = Scope(body, "")
    if (binding := scope.only(name)) is None or binding.node is not target.node or binding.kind != "function":
        raise NotInlined(f"the body of {owner.qualname} has no single `def {name}`")
    if any(each.id == name for each in _class_reads(body)):
        raise NotInlined(f"the body of {owner.qualname} uses the original `{name}`")
    decorators = [dotted(each) for each in getattr(binding.node, "decorator_list", ())]
    if decorators and (len(decorators) > 1 or decorators[0] not in [(each,) for each in _KINDS]):
        raise NotInlined("the original's decorators may have effects")
    if private := next((each for each in _identifiers(function) if each[:2] == "__" != each[-2:]), None):
        raise NotInlined(f"a class body would mangle the name `{private}`")
    return set(scope.names), decorators[0][0] if decorators else None


def _check_owner(plan: Plan, owner: Definition, name: str) -> None:
    for decorator in classes.decorator_names(owner.node):
        if decorator != "dataclass" or (name.startswith("__") and name != "__post_init__"):
            raise NotInlined(f"the decorator of {owner.qualname} may rewrite its methods")
    for each in classes.ancestry(plan.index, owner).classes:
        if each.key in plan.sites:
            raise NotInlined(f"the class {each.qualname} is patched too")
    if hook := classes.class_hook(plan.index, owner, own=False):
        raise NotInlined(f"{hook} may rewrite the methods of {owner.qualname}")


def _class_reads(body: list[ast.stmt]) -> Iterator[ast.Name]:
    for node in body:
        parts: list[ast.AST] = [node]
        if isinstance(node, Function):
            parts = [*node.decorator_list, *defaults_of(node)]
        yield from (each for part in parts for each in ast.walk(part) if isinstance(each, ast.Name))


def _identifiers(function: Function) -> Iterator[str]:
    for node in (each for part in (function.args, *function.body) for each in ast.walk(part)):
        if not isinstance(node, ast.Constant):
            for _, value in ast.iter_fields(node):
                yield from (
                    each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
                )
