"""How baked source spells its run-time support, and what it gives to that."""

from __future__ import annotations

import json
import math

from ...pysource.source import Source, top_package
from ..conditions.condition import Condition
from ..conditions.lambdas import condition_lambda
from ..patch import Patch
from .plan import Plan

RUNTIME = "_kiln"
"""The name of `patches/runtime` in an overlay."""


def runtime_package(source: Source) -> str:
    """Return where a module's run-time support goes: in its package, so the import root gains no name."""
    if not source.package:
        return RUNTIME
    return f"{top_package(source.name)}.{RUNTIME}"


def runtime_import(source: Source) -> str:
    """Return the statement by which a module imports its run-time support."""
    if not source.package:
        return f"import {RUNTIME}"
    return f"import {runtime_package(source)} as {RUNTIME}"


def quoted(text: str) -> str:
    """Return a string literal in ASCII, with double quotes where that is easy."""
    if text.isascii():
        return json.dumps(text)
    return ascii(text)


def reference(plan: Plan, name: str) -> str:
    """Return `"module:name"` for `flags_from` or a condition's import. Only built-ins are not in the plan."""
    return quoted(str(plan.references.get(name) or name.replace(".", ":", 1)))


def literal(value: object) -> str:
    """Return ASCII source for JSON data. `ascii` alone would write infinity as the unknown name `inf`."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!a}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return ascii(value)


def guard_statements(plan: Plan, patch: Patch, condition: Condition, source: Source, name: str) -> list[str]:
    """Return the statements that make `name` a function which asks an edit's condition."""
    function = condition_lambda(condition, patch.when or condition, source)
    imports = ", ".join(reference(plan, dotted) for dotted in function.imports)
    arguments = [quoted(patch.target), str(function), f"[{imports}]", literal(condition.given)]
    if plan.flags_from:
        arguments.append(reference(plan, plan.flags_from))
    return [runtime_import(source), f"{name} = {RUNTIME}.asking({', '.join(arguments)})"]
