"""Sort what a patching function changed into manifest records, and changes that no record can express."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from ...formats.capture import CapturedPatch, CapturedTarget
from ..monkey.members import KINDS, MISSING, function_of, is_among, kind_like
from .expressions import THE_ORIGINAL, CallRecipe, Recipe, spell, uses_original
from .names import ORIGINAL, GlueModule, ImportableName, Inexpressible, NameDirectory, import_line
from .observer import PatcherObserver
from .recipes import RecipeFinder
from .snapshots import ObservedChange, package_of


def is_code(value: object) -> bool:
    """Say whether a value is a function, a class, a callable object or a kind of method."""
    return callable(value) or isinstance(value, (*KINDS, functools.partialmethod))


def patches_elsewhere(change: ObservedChange) -> bool:
    """Say whether a package got code from another. What it does to itself is no patch."""
    if not _binds_code(change) or package_of(change.new) == change.package:
        return False
    return change.old is MISSING or is_code(change.old)


class ChangeSorter:
    """Sorts changes into `targets`, `left_out` and `notes`, and writes the `glue` that they need."""

    def __init__(self, observer: PatcherObserver, changes: list[ObservedChange], glue_name: str) -> None:
        self.glue = GlueModule()
        self.targets: list[CapturedTarget] = []
        self.left_out: dict[str, str] = {}
        self.notes: list[str] = []
        self._observer = observer
        self._changes = changes
        self._glue_name = glue_name
        self._watched = [change for change in changes if observer.is_watched(change.snapshot.module)]
        self._owners = {id(change.snapshot.holder) for change in self._watched if _binds_code(change)}
        rebound = {change.place for change in changes if _original(change) is not MISSING}
        self._directory = NameDirectory(observer.snapshots, rebound)

    def sort(self) -> None:
        """Sort all the changes."""
        savers = self._savers()
        for group in _aliases([change for change in self._watched if not is_among(change, savers)]):
            original = function_of(_original(group[0]))
            self._sort_group(group, [saver for saver in savers if function_of(saver.new) is original])
        for change in self._changes:
            if not is_among(change, savers) and not self._observer.is_watched(change.snapshot.module):
                self._sort_unwatched(change)

    def _savers(self) -> list[ObservedChange]:
        """Find the changes that keep an original somewhere, for its patch to call."""
        originals = {
            id(function_of(_original(change)))
            for change in self._watched
            if _binds_code(change) and is_code(_original(change))
        }
        return [
            change
            for change in self._changes
            if id(function_of(change.new)) in originals and _can_save(change)
        ]

    def _sort_group(self, group: list[ObservedChange], savers: list[ObservedChange]) -> None:
        places = [change.place for change in group]
        saved_at = [saver.place for saver in savers]
        glue = self.glue.copy()
        try:
            patches = list(self._patches(group[0], savers, glue))
        except Inexpressible as reason:
            self.left_out |= dict.fromkeys(places, str(reason))
            self.left_out |= dict.fromkeys(saved_at, f"it keeps the original {places[0]}")
            return
        self.glue = glue
        added = _original(group[0]) is MISSING
        self.targets.append(CapturedTarget(places=places, savers=saved_at, patches=patches, added=added))

    def _sort_unwatched(self, change: ObservedChange) -> None:
        if self._observer.is_port(change.snapshot.module):
            self.notes.append(f"{change.place} is set while patching; with baked source it never is")
        elif patches_elsewhere(change):
            self.left_out[change.place] = (
                f"it is outside the watched packages. Add `--watch {change.package}`."
            )

    def _patches(
        self, change: ObservedChange, savers: list[ObservedChange], glue: GlueModule
    ) -> Iterator[CapturedPatch]:
        """Yield the records for one change, innermost first, or raise `Inexpressible`."""
        _refuse_what_is_no_patch(change)
        recipe = self._recipe(change)
        wish = "_".join(change.place.split(".")[-2:]).lower()
        if savers:
            yield self._glued_wrapper(wish, recipe, glue, [_saving_lines(saver) for saver in savers])
            return
        factories = []
        while isinstance(recipe, CallRecipe) and self._is_plain_wrapper(recipe):
            factories.append(recipe.function)
            recipe = recipe.arguments[0]
        if isinstance(recipe, ImportableName) and recipe.path:
            yield CapturedPatch(kind="replace", patch=str(recipe))
        elif not uses_original(recipe):
            name = glue.fresh(wish)
            glue.definitions.append(f"{name} = {spell(recipe, glue)}")
            yield CapturedPatch(kind="replace", patch=f"{self._glue_name}.{name}")
        elif recipe is not THE_ORIGINAL:
            yield self._glued_wrapper(wish, recipe, glue, [])
        for factory in reversed(factories):
            yield CapturedPatch(kind="wrap", patch=str(factory))

    def _recipe(self, change: ObservedChange) -> Recipe:
        original = _original(change)
        new = change.new
        if isinstance(original, KINDS):
            # A record's function becomes the kind of member that its target is.
            if _only_function_differs(original, new):
                new = function_of(new)
            elif kind_like(original, new) is not new:
                self.notes.append(
                    f"{change.place} stays a {type(original).__name__}, unlike under the function"
                )
        originals = []
        if original is not MISSING:
            originals.append(function_of(original))
        return RecipeFinder(self._observer, self._directory, originals, self._owners).of(new)

    def _is_plain_wrapper(self, recipe: CallRecipe) -> bool:
        """Say whether `wrap:` fits: a named factory, given the original or a replacement and no more."""
        factory = recipe.function
        if not isinstance(factory, ImportableName) or factory.path[-1] in {kind.__name__ for kind in KINDS}:
            return False
        if len(recipe.arguments) != 1 or recipe.keywords:
            return False
        (inner,) = recipe.arguments
        if isinstance(inner, ImportableName):
            return inner in self._directory.functions
        return uses_original(inner) or (isinstance(inner, CallRecipe) and self._is_plain_wrapper(inner))

    def _glued_wrapper(self, wish: str, recipe: Recipe, glue: GlueModule, first: list[str]) -> CapturedPatch:
        name = glue.fresh(f"wrap_{wish}")
        lines = [f"def {name}({ORIGINAL}):", *first, f"    return {spell(recipe, glue)}"]
        glue.definitions.append("\n".join(lines))
        return CapturedPatch(kind="wrap", patch=f"{self._glue_name}.{name}")


def _binds_code(change: ObservedChange) -> bool:
    return change.is_of_a_name and is_code(change.new)


def _original(change: ObservedChange) -> object:
    """Find what the name meant before, if only by inheritance."""
    if change.old is not MISSING or change.snapshot.kind != "class":
        return change.old
    for base in change.snapshot.holder.__mro__[1:]:
        if change.key in vars(base):
            return vars(base)[change.key]
    return MISSING


def _aliases(changes: list[ObservedChange]) -> list[list[ObservedChange]]:
    """Group changes, so that one patch that was assigned in several modules is one patch."""
    groups: dict[object, list[ObservedChange]] = {}
    for change in changes:
        key: object = id(change)
        if change.snapshot.kind == "module" and is_code(change.old):
            key = id(change.old), id(change.new)
        groups.setdefault(key, []).append(change)
    return list(groups.values())


def _refuse_what_is_no_patch(change: ObservedChange) -> None:
    match change.snapshot.kind:
        case "table":
            raise Inexpressible("it is an entry of a table")
        case "instance":
            raise Inexpressible("it is an attribute of one object")
        case "function":
            raise Inexpressible("it changes a function object in place")
    if change.new is MISSING:
        raise Inexpressible("it is deleted")
    if change.key == "__bases__":
        raise Inexpressible("it gives a class other bases")
    if not is_code(change.new):
        raise Inexpressible(
            f"it becomes a value of type {type(change.new).__name__}, not a function or a class"
        )


def _only_function_differs(original: object, new: object) -> bool:
    if type(new) is not type(original):
        return False
    if isinstance(new, property) and isinstance(original, property):
        return (new.fset, new.fdel) == (original.fset, original.fdel)
    return True


def _can_save(change: ObservedChange) -> bool:
    """Say whether source can name the place, and it held no code of its own."""
    assignable = change.snapshot.kind != "table" or type(change.snapshot.holder) is dict
    return assignable and "[<" not in change.place and not is_code(_original(change))


def _saving_lines(saver: ObservedChange) -> str:
    """Write the lines that keep the original where the patch looks for it.

    They import the owner late, since it may be loading still.
    """
    module = saver.snapshot.module
    owner = ImportableName(module)
    path = saver.place.removeprefix(module)
    if saver.snapshot.kind != "module":
        # A module that is loading is no attribute of its package yet, so a name is imported from it.
        first = re.split(r"[.\[]", path)[1]
        owner = ImportableName(module, (first,))
        path = path.removeprefix(f".{first}")
    value = ORIGINAL
    if type(saver.new) in (staticmethod, classmethod, property):
        value = f"{type(saver.new).__name__}({ORIGINAL})"
    return f"    {import_line(owner, 'owner')}\n\n    owner{path} = {value}"
