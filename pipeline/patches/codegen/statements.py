"""The Python that binds a patch by reference: plain statements, or a call of the run-time support."""

from __future__ import annotations

import ast
import textwrap

from ...pysource import classes
from ...pysource.bindings import Scope, assigned_value
from ...pysource.definition import Definition
from ..analysis.decorators import may_be_marked
from ..analysis.generated_names import alias_of
from ..analysis.shapes import shape_of
from ..analysis.strategy import SiteStrategy
from ..conditions.condition import Condition
from ..conditions.lambdas import condition_lambda
from ..planner.plan import PatchSite, Plan, PlanStep
from ..planner.runtime_text import RUNTIME, literal, quoted, reference, runtime_import
from ..rewrite.layout import LINE_WIDTH, indent_unit

_GIVEN_FLAGS = "_kiln_given_flags"

_IMPLICIT_METHOD_KINDS = ("__new__", "__init_subclass__", "__class_getitem__")
"""A class body makes these static or class methods, and an assignment does not."""


def is_plain(plan: Plan, strategy: SiteStrategy) -> bool:
    """Return whether assignments are enough: nothing waits or is routed, and no kind of member is kept."""
    site = strategy.site
    target = site.target
    if strategy.bind_time.after or site.routed:
        return False
    # The run-time support hands on the original's marks, and keeps instances of a saved class picklable.
    if may_be_marked(plan.index, target) or (strategy.saved and classes.class_node(target)):
        return False
    if not site.is_member:
        return True
    if site.entry:
        # Only a plain dict is sure to give back what it stores, and only a plain statement to set the entry.
        is_dict = isinstance(assigned_value(site.entry.table.node), ast.Dict)
        return not site.wrappers or (is_dict and target.node is not None)
    if target.function is None or target.function.decorator_list or target.holder or len(site.steps) > 1:
        return False
    if any((target.module, target.path[:end]) in plan.sites for end in range(1, len(target.path))):
        return False
    owner = plan.index.walk(Definition(target.source, (), "module"), target.path[:-1])
    if owner is None or owner.kind != "class" or classes.decorator_names(owner.node):
        return False
    if target.path[-1] in _IMPLICIT_METHOD_KINDS:
        return False
    return not classes.class_hook(plan.index, owner, own=False)


def plain_binding(site: PatchSite, step: PlanStep) -> list[str]:
    """Return the import and the assignment that apply one patch."""
    name = site.target.qualname
    module = step.reference.source.name
    first, *attributes = step.reference.path
    lines = []
    if step.reference.source is not site.target.source:
        if step.patch.traits.replaces and not attributes and not site.is_member:
            return [from_import(module, first, name)]
        lines.append(from_import(module, first, alias_of(first)))
        first = alias_of(first)
    value = step.patch.traits.assigns.format(code=".".join((first, *attributes)), name=name)
    return [*lines, f"{name} = {value}"]


def from_import(module: str, name: str, alias: str) -> str:
    """Return the statement that imports a name under an alias."""
    if alias == name:
        return f"from {module} import {name}"
    return f"from {module} import {name} as {alias}"


def runtime_imports(plan: Plan, strategy: SiteStrategy) -> list[str]:
    """Return the statements that `runtime_binding` needs, once in a module."""
    lines = [runtime_import(strategy.site.target.source)]
    # Every condition that is given flags is given all of them.
    givens = [step.condition.given for step in strategy.bound if step.condition and step.condition.given]
    if givens:
        lines.append(f"{_GIVEN_FLAGS} = {literal(givens[0])}")
    return lines


def runtime_binding(plan: Plan, strategy: SiteStrategy) -> list[str]:
    """Return the call of `_kiln.patch` that applies all the bound patches of a site."""
    site = strategy.site
    unit = indent_unit(site.target.source)
    path = site.target.path[:-1] if site.entry else site.target.path
    lines = ["globals(),", f"{quoted('.'.join(path))},"]
    for step in strategy.bound:
        callee = f"{RUNTIME}.{step.patch.traits.runtime_class}"
        arguments = _patch_arguments(plan, strategy, step)
        line = f"{callee}({', '.join(arguments)}),"
        if len(line) <= LINE_WIDTH or len(arguments) == 1:
            lines.append(line)
        else:
            lines += [f"{callee}(", *(f"{unit}{argument}," for argument in arguments), "),"]
    if site.entry:
        lines.append(f"keys={list(site.entry.keys)!a},")
    if plan.flags_from and site.routed:
        lines.append(f"flags_from={reference(plan, plan.flags_from)},")
    if strategy.bind_time.after:
        lines.append(f"after=[{', '.join(map(quoted, strategy.bind_time.after))}],")
    if strategy.bind_time.eager:
        lines.append("eager=True,")
    if strategy.order.subclassed_in:
        lines.append(f"subclassed_in=[{', '.join(map(quoted, strategy.order.subclassed_in))}],")
    if (node := classes.class_node(site.target)) and may_be_marked(plan.index, site.target):
        names = [name for name in Scope(node.body, "").names if not name.startswith("__")]
        lines += _list_argument("class_body", names, unit)
    return [f"{RUNTIME}.patch(", *(unit + line for line in lines), ")"]


def _list_argument(keyword: str, texts: list[str], unit: str) -> list[str]:
    items = ", ".join(map(quoted, texts))
    if len(items) <= LINE_WIDTH - len(keyword):
        return [f"{keyword}=[{items}],"]
    lines = textwrap.wrap(f"{items},", LINE_WIDTH, break_long_words=False)
    return [f"{keyword}=[", *(unit + line for line in lines), "],"]


def _patch_arguments(plan: Plan, strategy: SiteStrategy, step: PlanStep) -> list[str]:
    arguments = [quoted(str(step.reference))]
    if step.condition:
        arguments += _condition_arguments(plan, step, step.condition)
    if step.condition or strategy.bind_time.after:
        shape = shape_of(plan.index, step)
        if shape != "function":
            arguments.append(f"shape={quoted(shape)}")
    return arguments


def _condition_arguments(plan: Plan, step: PlanStep, condition: Condition) -> list[str]:
    function = condition_lambda(condition, step.patch.when or condition, step.target.source)
    arguments = [f"when={function}"]
    if function.imports:
        arguments.append(f"imports=[{', '.join(reference(plan, name) for name in function.imports)}]")
    if condition.given:
        arguments.append(f"given={_GIVEN_FLAGS}")
    return arguments
