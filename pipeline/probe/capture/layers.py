"""Write the records of one changed place: a layer for each patch that is still in effect there."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass, field
from types import FunctionType
from typing import Literal

from ...formats.capture import CapturedPatch
from ..monkey.members import KINDS, MISSING, function_of, is_among
from .expressions import THE_ORIGINAL, CallRecipe, Recipe, parts_of, spell, uses_original
from .names import ORIGINAL, GlueModule, ImportableName, Inexpressible, NameDirectory
from .observer import PatcherObserver
from .recipes import RecipeFinder
from .savers import Saver, can_save, may_read, saved_on_import
from .snapshots import ObservedChange, is_code, module_of


@dataclass
class Layer:
    """One value that a place was given, with how it is made from what was there before."""

    recipe: Recipe
    below: int | None
    """The number of the earlier value that it builds on, where the original has 0."""
    savers: list[Saver] = field(default_factory=list)


class LayerWriter:
    """Finds the layers of a change, and writes them as records and glue."""

    def __init__(
        self, observer: PatcherObserver, changes: list[ObservedChange], owners: set[int], glue_name: str
    ) -> None:
        """`owners` holds the `id` of each module and class that was patched."""
        self._observer = observer
        self._owners = owners
        self._glue_name = glue_name
        self._saving = [change for change in changes if can_save(change)]
        rebound = {change.place for change in changes if change.original is not MISSING}
        self._rebound = rebound
        received = _received_patches(observer, changes)
        self._directory = NameDirectory(observer.snapshots, rebound | received)
        self._before_patching = NameDirectory(observer.snapshots, received)

    def values(self, change: ObservedChange) -> list[object]:
        """List the original, and then each piece of code that the place was given and not relieved of."""
        values = [change.original]
        for store in self._observer.stores.of(change):
            # To put an earlier value back undoes all that came after it.
            while is_among(store.value, values[1:]):
                values.pop()
            if is_code(store.value):
                values.append(store.value)
        return values

    def layers(self, change: ObservedChange) -> list[Layer]:
        """List the layers that are in effect, innermost first, or raise `Inexpressible`."""
        values = self.values(change)
        layers: list[Layer] = []
        top: int | None = len(values) - 1
        while top:
            layers.insert(0, self._layer(values, top))
            top = layers[0].below
        return layers

    def overwritten(self, change: ObservedChange, layers: list[Layer]) -> list[str]:
        """Name the patches that the place was given, and that no layer is made of."""
        values = self.values(change)
        kept = {layer.below for layer in layers}
        used = names_in(layers)
        lost = []
        for number in range(1, len(values) - 1):
            if number in kept:
                continue
            names: set[ImportableName] = set()
            # A manager may make a stack of wrappers anew, to add one.
            with contextlib.suppress(Inexpressible):
                names = names_in([self._layer(values, number)])
            if not names:
                lost.append(self.describe(values[number]))
            elif not names <= used:
                lost.append(" with ".join(sorted(map(str, names - used))))
        return lost

    def describe(self, value: object) -> str:
        """Name some code for a message, by its importable name if it has one."""
        value = function_of(value)
        if name := self._directory.name_of(value):
            return str(name)
        code = getattr(value, "__code__", None)
        if code is None:
            return f"a {type(value).__name__} object"
        return f"{code.co_name} ({module_of(value)}, line {code.co_firstlineno})"

    def name_of(self, value: object) -> str | None:
        """Give the importable name of some code, if it has one."""
        name = self._directory.name_of(function_of(value))
        return str(name) if name else None

    def records(self, change: ObservedChange, layers: list[Layer], glue: GlueModule) -> list[CapturedPatch]:
        """Write the layers as records, innermost first, and add to the glue what they need."""
        wish = "_".join(re.findall(r"\w+", change.place)[-2:]).lower()
        return [record for layer in layers for record in self._records(change, layer, wish, glue)]

    def _layer(self, values: list[object], top: int) -> Layer:
        value = _without_kind(values[top], values[0])
        for below in reversed(range(top)):
            if not is_code(values[below]):
                continue
            earlier = function_of(values[below])
            try:
                recipe = self._recipe(value, [earlier])
            except Inexpressible:
                if below == 0 and not self._around_other_original(value):
                    raise
                continue
            savers = self._savers(value, earlier)
            if savers or uses_original(recipe):
                return Layer(recipe, below, savers)
        return Layer(self._around_other_original(value) or self._recipe(value, []), None)

    def _around_other_original(self, value: object) -> Recipe | None:
        """Find a recipe that is another target's original, perhaps in wrappers, which a record can name."""
        try:
            recipe = RecipeFinder(self._observer, self._before_patching, [], self._owners).of(value)
        except Inexpressible:
            return None
        self._directory.functions |= self._before_patching.functions
        inner = recipe
        while isinstance(inner, CallRecipe) and self._is_plain_wrapper(inner):
            inner = inner.arguments[0]
        rebound = [part for part in parts_of(recipe) if str(part) in self._rebound]
        return recipe if rebound == [inner] else None

    def _recipe(self, value: object, originals: list[object]) -> Recipe:
        return RecipeFinder(self._observer, self._directory, originals, self._owners).of(value)

    def _savers(self, patch: object, earlier: object) -> list[Saver]:
        savers = {saver.place: saver for saver in saved_on_import(self._observer.snapshots, patch, earlier)}
        for change in self._saving:
            if function_of(change.new) is not earlier:
                continue
            store = self._observer.stores.of(change)[-1]
            is_by_manager = change.snapshot.kind == "table" and not store.spells_key
            if not is_by_manager or may_read(patch, earlier, change.snapshot):
                module = store.module if store.is_top_level else None
                savers[change.place] = Saver(change.snapshot, change.key, change.new, module)
        return list(savers.values())

    def _records(
        self, change: ObservedChange, layer: Layer, wish: str, glue: GlueModule
    ) -> list[CapturedPatch]:
        recipe = layer.recipe
        named: list[tuple[Literal["replace", "wrap"], ImportableName]] = []
        while isinstance(recipe, CallRecipe) and self._is_plain_wrapper(recipe):
            assert isinstance(recipe.function, ImportableName)
            named.insert(0, ("wrap", recipe.function))
            recipe = recipe.arguments[0]
        is_named = isinstance(recipe, ImportableName) and bool(recipe.path)
        if isinstance(recipe, ImportableName) and is_named:
            named.insert(0, ("replace", recipe))

        # Baking keeps what the top level of a patch's own module has saved, but only of the original.
        modules = {name.module for _, name in named}
        if any(layer.below or saver.module not in modules for saver in layer.savers):
            return [self._glued_wrapper(wish, layer.recipe, glue, layer.savers)]

        records = [
            CapturedPatch(kind=kind, patch=str(name), imported=self._imported(change, name))
            for kind, name in named
        ]
        if is_named or recipe is THE_ORIGINAL:
            return records
        if uses_original(recipe):
            return [self._glued_wrapper(wish, recipe, glue, []), *records]
        name = glue.fresh(wish)
        glue.definitions.append(f"{name} = {spell(recipe, glue)}")
        return [CapturedPatch(kind="replace", patch=f"{self._glue_name}.{name}"), *records]

    def _imported(self, change: ObservedChange, patch: ImportableName) -> Literal["patch", "original"] | None:
        """Say what the patcher left the target's name meaning in a patch's module, if that imports it."""
        if str(patch) in self._rebound:
            return "original"
        home = self._observer.snapshots.modules.get(patch.module)
        if home is None or change.snapshot.kind != "module" or home is change.snapshot:
            return None
        value = vars(home.holder).get(change.key, MISSING)
        if value is change.old and value is not MISSING:
            return "original"
        was_defined_there = module_of(home.entries.get(change.key)) == patch.module
        if value is change.new and not was_defined_there:
            return "patch"
        return None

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

    def _glued_wrapper(
        self, wish: str, recipe: Recipe, glue: GlueModule, savers: list[Saver]
    ) -> CapturedPatch:
        name = glue.fresh(f"wrap_{wish}")
        # It imports for itself, or the first use of any glued patch would load what all of them need.
        at_top, glue.imports = glue.imports, set()
        result = spell(recipe, glue)
        body = [f"    {line}" for line in glue.import_lines()]
        glue.imports = at_top
        body += [*(saver.lines() for saver in savers), f"    return {result}"]
        glue.definitions.append("\n".join([f"def {name}({ORIGINAL}):", *body]))
        return CapturedPatch(kind="wrap", patch=f"{self._glue_name}.{name}")


def _received_patches(observer: PatcherObserver, changes: list[ObservedChange]) -> set[str]:
    """Find the globals of a library that hold a port's function, as their modules were imported after it."""
    patched_in = {
        id(change.new): change.package
        for change in changes
        if type(change.new) is FunctionType
        and str(change.new.__globals__.get("__name__")).partition(".")[0] != change.package
    }
    return {
        snapshot.place_of(key)
        for name, snapshot in observer.snapshots.modules.items()
        for key, value in snapshot.entries.items()
        if patched_in.get(id(value)) == name.partition(".")[0] and not observer.is_port(name)
    }


def names_in(layers: list[Layer]) -> set[ImportableName]:
    """Collect the importable names that some layers are made of."""
    parts = [part for layer in layers for part in parts_of(layer.recipe)]
    return {part for part in parts if isinstance(part, ImportableName)}


def _without_kind(value: object, original: object) -> object:
    """Take a function out of its `staticmethod` or the like, since a record's gets its target's kind."""
    if not isinstance(original, KINDS) or type(value) is not type(original):
        return value
    if any(getattr(value, name, None) is not getattr(original, name, None) for name in ("fset", "fdel")):
        return value
    return function_of(value)
