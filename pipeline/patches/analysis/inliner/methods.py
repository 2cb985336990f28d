"""Prove that a `def` in a class body is what assigning the function to the class gives."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from ....pysource import classes
from ....pysource.bindings import Function, Scope, dotted
from ....pysource.definition import Definition
from ....pysource.importtime import defaults_of
from ...planner.plan import PatchSite, Plan
from .hazards import NotInlined

_METHOD_KINDS = (("staticmethod",), ("classmethod",), ("property",))


@dataclass(frozen=True)
class MethodPlace:
    """What surrounds a method in its class body."""

    class_names: set[str]
    """The names of the class body, which hide globals from the method's signature."""
    decorator: str | None
    """The decorator that keeps the kind of the original."""


def check_method(plan: Plan, site: PatchSite, function: Function) -> MethodPlace:
    """Check that `function` can take the place of the site's `def`. Raises `NotInlined`."""
    target = site.target
    name = target.path[-1]
    owner_name = ".".join(target.path[:-1])
    scope = target.source.scope
    body = target.source.tree.body
    for depth, class_name in enumerate(target.path[:-1], 1):
        binding = scope.only(class_name)
        if binding is None or not isinstance(binding.node, ast.ClassDef):
            raise NotInlined(f"{class_name} is not defined by one `class` statement")
        _check_owner(plan, Definition(target.source, target.path[:depth], "class", binding.node), name)
        body = binding.node.body
        scope = Scope(body, "")

    binding = scope.only(name)
    if binding is None or target.function is None or binding.node is not target.function:
        raise NotInlined(f"the body of {owner_name} has no single `def {name}`")
    if name in _names_run_by(body):
        raise NotInlined(f"the body of {owner_name} uses the original `{name}`")
    decorator = _method_kind(target.function)
    for identifier in _identifiers(function):
        if identifier.startswith("__") and not identifier.endswith("__"):
            raise NotInlined(f"a class body would mangle the name `{identifier}`")
    return MethodPlace(set(scope.names), decorator)


def _method_kind(original: Function) -> str | None:
    decorators = [dotted(decorator) for decorator in original.decorator_list]
    if not decorators:
        return None
    if len(decorators) > 1 or decorators[0] not in _METHOD_KINDS:
        raise NotInlined("the original's decorators may have effects")
    return decorators[0][0]


def _check_owner(plan: Plan, owner: Definition, name: str) -> None:
    dataclass_may_write_it = name.startswith("__") and name != "__post_init__"
    for decorator in classes.decorator_names(owner.node):
        if decorator != "dataclass" or dataclass_may_write_it:
            raise NotInlined(f"the decorator of {owner.qualname} may rewrite its methods")
    for ancestor in classes.ancestry(plan.index, owner).classes:
        if ancestor.key in plan.sites:
            raise NotInlined(f"the class {ancestor.qualname} is patched too")
    if hook := classes.class_hook(plan.index, owner, own=False):
        raise NotInlined(f"{hook} may rewrite the methods of {owner.qualname}")


def _names_run_by(class_body: list[ast.stmt]) -> set[str]:
    """Return the names that a class body uses as it runs, which leaves out the bodies of its methods."""
    evaluated: list[ast.AST] = []
    for statement in class_body:
        if isinstance(statement, Function):
            evaluated += [*statement.decorator_list, *defaults_of(statement)]
        else:
            evaluated.append(statement)
    return {node.id for part in evaluated for node in ast.walk(part) if isinstance(node, ast.Name)}


def _identifiers(function: Function) -> Iterator[str]:
    """Yield every identifier in a function: variables, attributes, parameters, keywords and imports."""
    for part in (function.args, *function.body):
        for node in ast.walk(part):
            if isinstance(node, ast.Constant):
                continue
            for _, value in ast.iter_fields(node):
                if isinstance(value, str):
                    yield value
                elif isinstance(value, list):
                    yield from (item for item in value if isinstance(item, str))
