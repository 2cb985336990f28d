"""Sort what a patching function changed into manifest records, and changes that no record can express."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any

from ..monkey.members import MISSING, function_of, kind_like
from .expressions import THE_ORIGINAL, Apply, Recipe, spell, uses_original
from .names import ORIGINAL, Directory, Glue, Inexpressible, Name, import_line
from .recipes import Recipes
from .snapshots import Change, package_of
from .watch import Watch

_KINDS = (staticmethod, classmethod, property, functools.cached_property)
_HOLDERS = {
    "table": "it is an entry of a table",
    "instance": "it is an attribute of one object",
    "function": "it changes a function object in place",
}


def is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, (*_KINDS, functools.partialmethod))


def patches_elsewhere(change: Change) -> bool:
    """Whether a package got code from another. What it does to itself is no patch."""
    own = change.snapshot.module.partition(".")[0]
    names_code = change.snapshot.kind in ("module", "class") and is_code(change.new)
    return names_code and package_of(change.new) != own and (change.old is MISSING or is_code(change.old))


class Sorter:
    def __init__(self, watch: Watch, changes: list[Change], glue_module: str) -> None:
        self.watch, self.changes, self.glue_module = watch, changes, glue_module
        self.directory = Directory(watch, {each.place for each in changes if _original(each) is not MISSING})
        self.glue = Glue()
        self.targets: list[dict[str, Any]] = []
        self.left_out: dict[str, str] = {}
        self.notes: list[str] = []

    def sort(self) -> None:
        watched = [each for each in self.changes if self.watch.is_watched(each.snapshot.module)]
        replaced = [each for each in watched if _binds_code(each) and is_code(_original(each))]
        originals = {id(function_of(_original(each))) for each in replaced}
        savers = [each for each in self.changes if id(function_of(each.new)) in originals and _can_save(each)]
        self._owners = {id(each.snapshot.holder) for each in watched if _binds_code(each)}
        for group in _aliases([each for each in watched if not _among(each, savers)]):
            saved = [each for each in savers if function_of(each.new) is function_of(_original(group[0]))]
            self._sort_group(group, saved)
        for change in self.changes:
            if not _among(change, savers) and not self.watch.is_watched(change.snapshot.module):
                self._sort_unwatched(change)

    def _sort_group(self, group: list[Change], savers: list[Change]) -> None:
        glue = self.glue.copy()
        try:
            records = list(self._records(group[0], savers, glue))
        except Inexpressible as reason:
            self.left_out |= {each.place: str(reason) for each in group}
            self.left_out |= {each.place: f"it keeps the original {group[0].place}" for each in savers}
            return
        self.glue = glue
        places, saved = [each.place for each in group], [each.place for each in savers]
        added = _original(group[0]) is MISSING
        self.targets.append({"places": places, "savers": saved, "records": records, "added": added})

    def _sort_unwatched(self, change: Change) -> None:
        package = change.snapshot.module.partition(".")[0]
        if self.watch.is_port(change.snapshot.module):
            self.notes.append(f"{change.place} is set while patching; with baked source it never is")
        elif patches_elsewhere(change):
            self.left_out[change.place] = f"it is outside the watched packages. Add `--watch {package}`."

    def _records(self, change: Change, savers: list[Change], glue: Glue) -> Iterator[dict[str, str]]:
        _check(change)
        original, new = _original(change), change.new
        if (
            isinstance(original, _KINDS)
            and type(new) is type(original)
            and _only_function_differs(original, new)
        ):
            new = function_of(new)
        elif isinstance(original, _KINDS) and kind_like(original, new) is not new:
            self.notes.append(f"{change.place} stays a {type(original).__name__}, unlike under the function")
        originals = [] if original is MISSING else [function_of(original)]
        recipe = Recipes(self.watch, self.directory, originals, self._owners).of(new)
        wish = "_".join(change.place.split(".")[-2:]).lower()
        if savers:
            yield self._glued_wrapper(wish, recipe, glue, [_saving(each) for each in savers])
            return
        factories = []
        while isinstance(recipe, Apply) and self._is_plain_wrapper(recipe):
            factories.append(recipe.function)
            recipe = recipe.arguments[0]
        if isinstance(recipe, Name) and recipe.path:
            yield {"kind": "replace", "patch": str(recipe)}
        elif not uses_original(recipe):
            name = glue.fresh(wish)
            glue.definitions.append(f"{name} = {spell(recipe, glue)}")
            yield {"kind": "replace", "patch": f"{self.glue_module}.{name}"}
        elif recipe is not THE_ORIGINAL:
            yield self._glued_wrapper(wish, recipe, glue, [])
        yield from ({"kind": "wrap", "patch": str(each)} for each in reversed(factories))

    def _is_plain_wrapper(self, recipe: Apply) -> bool:
        """Whether `wrap:` can say it: a named factory, given the original or a replacement and no more."""
        factory = recipe.function
        if not isinstance(factory, Name) or factory.path[-1] in {kind.__name__ for kind in _KINDS}:
            return False
        if len(recipe.arguments) != 1 or recipe.keywords:
            return False
        (inner,) = recipe.arguments
        if isinstance(inner, Name):
            return inner in self.directory.functions
        return uses_original(inner) or (isinstance(inner, Apply) and self._is_plain_wrapper(inner))

    def _glued_wrapper(self, wish: str, recipe: Recipe, glue: Glue, first: list[str]) -> dict[str, str]:
        name = glue.fresh(f"wrap_{wish}")
        lines = [f"def {name}({ORIGINAL}):", *first, f"    return {spell(recipe, glue)}"]
        glue.definitions.append("\n".join(lines))
        return {"kind": "wrap", "patch": f"{self.glue_module}.{name}"}


def _among(change: Change, changes: list[Change]) -> bool:
    return any(each is change for each in changes)


def _binds_code(change: Change) -> bool:
    return change.snapshot.kind in ("module", "class") and is_code(change.new)


def _original(change: Change) -> Any:
    """What the name meant before, if only by inheritance."""
    if change.old is not MISSING or change.snapshot.kind != "class":
        return change.old
    bases = change.snapshot.holder.__mro__[1:]
    return next((vars(base)[change.key] for base in bases if change.key in vars(base)), MISSING)


def _aliases(changes: list[Change]) -> list[list[Change]]:
    """One patch that was assigned in several modules is one patch."""
    groups: dict[Any, list[Change]] = {}
    for change in changes:
        rebinds = change.snapshot.kind == "module" and is_code(change.old)
        groups.setdefault((id(change.old), id(change.new)) if rebinds else id(change), []).append(change)
    return list(groups.values())


def _check(change: Change) -> None:
    if change.snapshot.kind in _HOLDERS:
        raise Inexpressible(_HOLDERS[change.snapshot.kind])
    if change.new is MISSING:
        raise Inexpressible("it is deleted")
    if change.key == "__bases__":
        raise Inexpressible("it gives a class other bases")
    if not is_code(change.new):
        raise Inexpressible(
            f"it becomes a value of type {type(change.new).__name__}, not a function or a class"
        )


def _only_function_differs(original: Any, new: Any) -> bool:
    return not isinstance(new, property) or (new.fset, new.fdel) == (original.fset, original.fdel)


def _can_save(change: Change) -> bool:
    """Whether source can name the place, and it held no code of its own."""
    assignable = change.snapshot.kind != "table" or type(change.snapshot.holder) is dict
    return assignable and "[<" not in change.place and not is_code(_original(change))


def _saving(saver: Change) -> str:
    """Keep the original where the patch looks for it. Imported late: the owner may be loading still."""
    module = saver.snapshot.module
    path = saver.place.removeprefix(module)
    # A module that is loading is no attribute of its package yet, so a name is imported from it.
    first = "" if saver.snapshot.kind == "module" else re.split(r"[.\[]", path)[1]
    imported = import_line(Name(module, (first,) if first else ()), "owner")
    value = f"{type(saver.new).__name__}({ORIGINAL})" if type(saver.new) in _KINDS[:3] else ORIGINAL
    return f"    {imported}\n\n    owner{path.removeprefix(f'.{first}') if first else path} = {value}"
