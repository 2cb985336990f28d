"""Find the calls that the original took and its replacement refuses."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...pysource import classes
from ...pysource.bindings import Function
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex
from ...wording import count


def refusals(index: SourceIndex, original: Definition, replacement: Definition) -> list[str]:
    replacement = index.through_aliases(replacement)
    old, new = _signature(index, original), _signature(index, replacement)
    if old is None or new is None or (original.kind == "class") != (replacement.kind == "class"):
        return []
    in_class = len(original.path) > 1 and "staticmethod" not in classes.decorator_names(old)
    if "classmethod" in classes.decorator_names(new):
        return []
    return list(_refusals(old.args, new.args, bound=in_class or original.kind == "class"))


def _signature(index: SourceIndex, found: Definition) -> Function | None:
    if found.kind == "class":
        constructor = (
            None if classes.decorator_names(found.node) else classes.member(index, found, "__init__")
        )
        return constructor.function if constructor else None
    return found.function


def _refusals(old: ast.arguments, new: ast.arguments, *, bound: bool) -> Iterator[str]:
    """`bound` says that the first argument is never passed by name."""
    old_places, new_places = [*old.posonlyargs, *old.args], [*new.posonlyargs, *new.args]
    if not new.vararg and (old.vararg or len(old_places) > len(new_places)):
        yield f"more than {count(len(new_places), 'positional argument')}"
    by_name = {each.arg for each in (*new.args, *new.kwonlyargs)}
    passed = [each.arg for each in (*old.args, *old.kwonlyargs) if not (bound and each in old_places[:1])]
    if not new.kwarg and (unknown := [name for name in passed if name not in by_name]):
        yield f"the keyword {', '.join(f'`{name}`' for name in unknown)}"
    if old.kwarg and not new.kwarg:
        yield "further keywords"
    always = len(old_places) - len(old.defaults)
    required = [each.arg for each in new_places[always : len(new_places) - len(new.defaults)]]
    named = {each.arg for each, default in zip(old.kwonlyargs, old.kw_defaults, strict=True) if not default}
    required += [
        each.arg for each, default in zip(new.kwonlyargs, new.kw_defaults, strict=True) if not default
    ]
    if missing := [name for name in required if name not in named]:
        yield f"calls without {', '.join(f'`{name}`' for name in missing)}"
