"""Offer each replacement that is an edited copy as an `edit` record with the same effect."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ...pysource.bindings import Function
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError
from ..patch import Patch, edit_name
from ..planner.plan import Plan, PlanStep
from ..rewrite.layout import first_line
from ..rewrite.symbols import unbound_globals
from .derivation import edits_between, is_edited_copy


@dataclass
class EditedCopy:
    """A replacement that keeps most of its original."""

    patch: Patch
    as_edit: Patch | None = None
    why_not: str = ""


def edited_copies(plan: Plan, drifted: Collection[str]) -> Iterator[EditedCopy]:
    """Yield the copies. An edit from an original that has `drifted` would undo upstream's change."""
    for step in plan.steps:
        if step.patch.kind != "replace" or step.patch.target in drifted:
            continue
        original, code = step.target.function, plan.index.through_aliases(step.code)
        if original is None or code.function is None or not is_edited_copy(original, code.function):
            continue
        try:
            yield EditedCopy(step.patch, _as_edit(plan, step, code))
        except SourceError as error:
            yield EditedCopy(step.patch, why_not=error.message)


def _as_edit(plan: Plan, step: PlanStep, code: Definition) -> Patch:
    patch, target = step.patch, step.target
    original, copy = target.function, code.function
    assert original is not None and copy is not None
    if target.holder or patch.local or patch.target_keys:
        raise SourceError("it replaces one name for the function, and an edit would change all")
    if any(
        other.target.key == target.key and other.patch.kind == "replace"
        for other in plan.steps
        if other is not step
    ):
        raise SourceError("its target has other replacements")
    lines = target.source.lines[first_line(target.source.lines, original) - 1 : original.end_lineno]
    edits = edits_between(lines, original, copy)
    imports = [*(patch.when.imports if patch.when else ()), *_imports(plan.index, target, code, copy)]
    return replace(
        patch,
        kind="edit",
        patch=edit_name(patch.target),
        edits=tuple(edits),
        imports=tuple(dict.fromkeys(imports)),
        force=False,
        create="no",
        imported=None,
        retires=(),
    )


def _imports(index: SourceIndex, target: Definition, code: Definition, copy: Function) -> Iterator[str]:
    """Name what the copy takes from its own module, and the target's module does not have."""
    body = ast.unparse(ast.Module([ast.FunctionDef(**{**vars(copy), "decorator_list": []})], []))
    if any(isinstance(node, ast.Global) for node in ast.walk(copy)) and code.source is not target.source:
        raise SourceError("it sets globals of its own module")
    defaults = [*copy.args.defaults, *filter(None, copy.args.kw_defaults)]
    for name in {node.id for default in defaults for node in ast.walk(default) if isinstance(node, ast.Name)}:
        ours, theirs = (index.global_name(source, name) for source in (code.source, target.source))
        if (ours and index.through_aliases(ours).key) != (theirs and index.through_aliases(theirs).key):
            raise SourceError(f"a default value needs `{name}`, which {target.module} does not have")
    in_body = {
        node.id for statement in copy.body for node in ast.walk(statement) if isinstance(node, ast.Name)
    }
    for name in sorted(unbound_globals(body, code.module) & in_body):
        ours, theirs = index.global_name(code.source, name), index.global_name(target.source, name)
        if ours is None and (theirs is None or not hasattr(builtins, name)):
            continue
        if theirs is None and ours is not None:
            yield ours.name if ours.name.rpartition(".")[2] == name else f"{code.module}.{name}"
        elif (
            ours is None
            or theirs is None
            or index.through_aliases(ours).key != index.through_aliases(theirs).key
        ):
            raise SourceError(f"`{name}` means something else in {target.module}")
