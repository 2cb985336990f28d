"""The Python that stands at a site: an inlined patch, plain statements, or a call of the run-time support."""

from __future__ import annotations

import ast
import json
import textwrap
from collections.abc import Sequence

from ...pysource import classes
from ...pysource.bindings import assigned_value
from ...pysource.definition import Definition
from ...pysource.source import NotInlined, Source, top_package
from ..analysis.inlining import Inlining, alias_of
from ..analysis.shapes import shape_of
from ..analysis.timing import Timing
from ..conditions.condition import Condition
from ..planning.plan import Plan, Site, Step
from .edits import indent_unit, indentation
from .transplant import transplant

RUNTIME = "_kiln"
_IMPLICIT_KINDS = ("__new__", "__init_subclass__", "__class_getitem__")
_WIDTH = 100


def runtime_package(source: Source) -> str:
    """Inside the patched package, so that the overlay adds no name to the import root."""
    return f"{top_package(source.name)}.{RUNTIME}" if source.package else RUNTIME


def runtime_import(source: Source) -> str:
    return f"import {runtime_package(source)} as {RUNTIME}" if source.package else f"import {RUNTIME}"


def module_import(module: str) -> str:
    return f"import {module} as {alias_of(module)}"


def text(value: str) -> str:
    return json.dumps(value) if value.isascii() else ascii(value)


def inlined_lines(site: Site, inlining: Inlining, *, imports_at_site: bool) -> list[str]:
    """Raises `NotInlined`."""
    code, target, home = inlining.step.code, site.target, site.target.source
    if code.function is None:
        if inlining.imports_module and not imports_at_site:
            raise NotInlined("importing its module may have effects")
        lines = [f"{target.qualname} = {ast.unparse(assigned_value(code.node) or ast.Constant(None))}"]
    else:
        original = target.node if inlining.in_place else None
        lines = transplant(
            code.source,
            code.function,
            name=target.path[-1],
            prologue=_prologue(inlining, imports_at_site),
            respelt=inlining.respelt,
            decorator=inlining.decorator,
            indent=indentation(home.lines[original.lineno - 1]) if original else "",
            unit=indent_unit(home),
        )
    try:
        "".join(lines).encode(home.encoding)
    except UnicodeEncodeError:
        raise NotInlined(f"{home.label} is in {home.encoding}, which cannot spell it") from None
    return lines


def _prologue(inlining: Inlining, imports_at_site: bool) -> list[str]:
    """Make the patch's globals locals of each call."""
    module = inlining.step.code.module
    lines = [f"{name} = {other}" for name, other in inlining.renamed.items()]
    if inlining.builtins:
        lines.append(_from_import("builtins", inlining.builtins))
    if imports_at_site:
        return lines + [f"{name} = {alias_of(module)}.{name}" for name in inlining.borrowed]
    if inlining.borrowed:
        lines.append(_from_import(module, inlining.borrowed))
    if inlining.reads_module:
        lines.append(module_import(module))
    elif inlining.imports_module and not inlining.borrowed:
        lines.append(f"{module_import(module)}  # for its effects")
    return lines


def _from_import(module: str, names: Sequence[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    if len(line) <= _WIDTH:
        return line
    return f"from {module} import (\n{textwrap.indent(textwrap.fill(', '.join(names), _WIDTH), '    ')},\n)"


def is_plain(plan: Plan, site: Site, timing: Timing) -> bool:
    """Whether assignments are enough: nothing waits, nothing is routed, and no kind of member is kept."""
    target = site.target
    if timing.after or site.routed:
        return False
    if len(target.path) == 1:
        return True
    owner = plan.index.walk(Definition(target.source, (), "module"), target.path[:-1])
    if owner is None or owner.kind != "class" or classes.decorator_names(owner.node):
        return False
    outer = [(target.module, target.path[:end]) for end in range(1, len(target.path))]
    patched = any(key in plan.sites for key in outer)
    plain_def = target.function and not target.function.decorator_list and not target.holder
    kept = target.path[-1] in _IMPLICIT_KINDS or classes.class_hook(plan.index, owner, own=False)
    return bool(plain_def) and not patched and not kept and len(site.steps) == 1


def plain_lines(site: Site, step: Step) -> list[str]:
    name, (first, *rest) = site.target.qualname, step.reference.path
    module, lines = step.reference.source.name, []
    if step.reference.source is not site.target.source:
        if step.patch.kind == "replace" and not rest and len(site.target.path) == 1:
            return [f"from {module} import {first}" + (f" as {name}" if name != first else "")]
        lines, first = [f"from {module} import {first} as {alias_of(first)}"], alias_of(first)
    code = ".".join((first, *rest))
    return [*lines, f"{name} = {code}({name})" if step.patch.kind == "wrap" else f"{name} = {code}"]


def runtime_imports(plan: Plan, site: Site, steps: Sequence[Step]) -> list[str]:
    """What `runtime_lines` needs, once in a module."""
    lines = [runtime_import(site.target.source)]
    for name in sorted({name for step in steps if step.condition for name in step.condition.imports}):
        reference = plan.references.get(name) or name.replace(".", ":")
        lines.append(f"{_condition_alias(plan, name)} = {RUNTIME}.Imported({text(str(reference))})")
    return lines


def runtime_lines(plan: Plan, site: Site, steps: Sequence[Step], timing: Timing) -> list[str]:
    unit = indent_unit(site.target.source)
    lines = ["globals(),", f"{text(site.target.qualname)},"]
    for step in steps:
        head, arguments = f"{RUNTIME}.{step.patch.kind.title()}(", _arguments(plan, site, step, timing)
        line = f"{head}{', '.join(arguments)}),"
        fits = len(line) <= _WIDTH or len(arguments) == 1
        lines += [line] if fits else [head, *(f"{unit}{each}," for each in arguments), "),"]
    if plan.flags_from and any(step.condition for step in steps):
        lines.append(f"flags_from={text(str(plan.references[plan.flags_from]))},")
    if timing.after:
        lines.append(f"after=[{', '.join(map(text, timing.after))}],")
    if timing.eager:
        lines.append("eager=True,")
    if timing.subclassed_in:
        lines.append(f"subclassed_in=[{', '.join(map(text, timing.subclassed_in))}],")
    return [f"{RUNTIME}.patch(", *(unit + line for line in lines), ")"]


def _arguments(plan: Plan, site: Site, step: Step, timing: Timing) -> list[str]:
    arguments = [text(str(step.reference))]
    if step.condition:
        arguments.append(f"when=lambda flags: {_test(plan, step.condition)}")
    if (step.condition or timing.after) and (shape := shape_of(plan.index, step)) != "function":
        arguments.append(f"shape={text(shape)}")
    return arguments


def _test(plan: Plan, condition: Condition) -> str:
    imported = {name: f"{_condition_alias(plan, name)}.get()" for name in condition.imports}
    whole = f"{RUNTIME}.Flags({_literal(condition.given)}, flags)" if condition.given else "flags"
    return condition.source("flags", imported, whole_flags=whole)


def _condition_alias(plan: Plan, name: str) -> str:
    last = name.rpartition(".")[2]
    namesakes = any(other != name and other.endswith(f".{last}") for other in plan.references)
    return alias_of(f"when.{name if namesakes else last}")


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!a}: {_literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return f"float('{value}')" if isinstance(value, float) and value * 0 != 0 else ascii(value)
