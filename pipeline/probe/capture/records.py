"""Sort what a patching function changed into manifest records, and changes that no record can express."""

from __future__ import annotations

from ...formats.capture import CapturedRegistration, CapturedTarget
from ..monkey.members import KINDS, MISSING, function_of, is_among, kind_like
from ..stubs import stub_name
from .layers import LayerWriter, names_in
from .names import GlueModule, Inexpressible
from .observer import PatcherObserver
from .savers import can_save
from .snapshots import ObservedChange, is_code, package_of


def patches_elsewhere(change: ObservedChange) -> bool:
    """Say whether a package got code from another. What it does to itself is no patch."""
    if not _binds_code(change) or package_of(change.new) == change.package:
        return False
    return change.old is MISSING or is_code(change.old)


class ChangeSorter:
    """Sorts changes into `targets`, `left_out`, `temporary`, `port_state` and `notes`."""

    def __init__(self, observer: PatcherObserver, changes: list[ObservedChange], glue_name: str) -> None:
        self.targets: list[CapturedTarget] = []
        self.left_out: dict[str, str] = {}
        self.temporary: dict[str, str] = {}
        self.port_state: list[str] = []
        self.notes: list[str] = []
        self._observer = observer
        self._changes = changes
        self._glue = GlueModule()
        patches = [change for change in changes if self._is_watched(change) and _binds_code(change)]
        self._replaced_at = {
            id(change.new): change.place
            for change in reversed(patches)
            if isinstance(change.new, type) and change.snapshot.kind == "module"
        }
        """The place of each replacement class, by its `id`."""
        self._successors = {id(change.old): change.new for change in patches if _is_definition(change)}
        """What took the place of each replaced class, by its `id`."""
        self._patch_ids = {id(change.new) for change in patches}
        owners = {id(change.snapshot.holder) for change in patches}
        self._writer = LayerWriter(observer, changes, owners, glue_name)

    def sort(self) -> None:
        """Sort all the changes."""
        savers = self._savers()
        for group in self._aliases([change for change in self._changes if not is_among(change, savers)]):
            if any(map(self._is_watched, group)) or self._is_on_replacement(group[0]):
                earlier = [function_of(value) for value in self._writer.values(group[0])[:-1]]
                self._sort_group(group, [saver for saver in savers if is_among(_saved(saver), earlier)])
            else:
                self._sort_unwatched(group)
        for change in self._observer.stores.undone():
            store = self._observer.stores.of(change)[0]
            if self._is_watched(change) and is_code(change.new) and not _is_own(change, store.module):
                patch = self._writer.describe(change.new)
                self.temporary[change.place] = f"it is a temporary patch: {patch} is taken off again"

    def registrations(self) -> list[CapturedRegistration]:
        """List the calls that were given a dotted name and some code."""
        return [
            CapturedRegistration(
                target=call.target, patch=self._writer.name_of(call.patch), module=call.module
            )
            for call in self._observer.registrations
        ]

    def _is_watched(self, change: ObservedChange) -> bool:
        return self._observer.is_watched(change.snapshot.module)

    def _is_on_replacement(self, change: ObservedChange) -> bool:
        return _binds_code(change) and id(change.snapshot.holder) in self._replaced_at

    def _savers(self) -> list[ObservedChange]:
        """Find the changes that keep what a target was before, for its patch to call."""
        earlier = {
            id(function_of(value))
            for change in self._changes
            if self._is_watched(change) and is_code(change.new) and not can_save(change)
            for value in self._writer.values(change)[:-1]
            if is_code(value)
        }
        return [change for change in self._changes if id(_saved(change)) in earlier and can_save(change)]

    def _aliases(self, changes: list[ObservedChange]) -> list[list[ObservedChange]]:
        """Group changes, so that one patch that was assigned in several modules is one patch."""
        groups: list[list[ObservedChange]] = []
        by_value: dict[int, list[list[ObservedChange]]] = {}
        for change in changes:
            if change.snapshot.kind != "module" or not is_code(change.new):
                groups.append([change])
                continue
            candidates = by_value.setdefault(id(change.new), [])
            if group := next((group for group in candidates if self._is_alias(change, group[0])), None):
                group.append(change)
            else:
                candidates.append([change])
                groups.append(candidates[-1])
        return groups

    def _is_alias(self, change: ObservedChange, first: ObservedChange) -> bool:
        if not is_code(change.old):
            return change.old is not MISSING and change.key == first.key and change.old is first.old
        # A module that was imported between two patches has begun with the first of them.
        return is_among(change.old, self._writer.values(first))

    def _sort_group(self, group: list[ObservedChange], savers: list[ObservedChange]) -> None:
        change = group[0]
        places = [alias.place for alias in group]
        saved_at = [saver.place for saver in savers]
        glue = self._glue.sequel()
        try:
            self._refuse_what_is_no_patch(change)
            layers = self._writer.layers(change)
            patches = self._writer.records(change, layers, glue)
        except Inexpressible as reason:
            self.left_out |= dict.fromkeys(places, str(reason))
            self.left_out |= dict.fromkeys(saved_at, f"it keeps the original {places[0]}")
            return
        self._glue = glue
        in_use = {saver.place for layer in layers for saver in layer.savers}
        self.port_state += [place for place in saved_at if place not in in_use]
        if isinstance(change.original, KINDS) and kind_like(change.original, change.new) is not change.new:
            kind = type(change.original).__name__
            self.notes.append(f"{change.place} stays a {kind}, unlike under the function")
        if stub := self._observer.through_stubs.get(id(function_of(change.new))):
            self.notes.append(f"the patch of {change.place} went through the stub {stub}, which may wrap it")
        stores = [store for alias in group for store in self._observer.stores.of(alias)]
        self.targets.append(
            CapturedTarget(
                places=places,
                through=self._through(change),
                savers=saved_at,
                patches=patches,
                added=change.original is MISSING,
                is_on_patch=is_code(change.old) and id(change.old) in self._patch_ids,
                made_of=sorted(map(str, names_in(layers))),
                modules=sorted({name.module for name in names_in(layers)}),
                overwritten=self._writer.overwritten(change, layers),
                assigned_in=sorted({store.module for store in stores if store.module and store.spells_key}),
                glue_imports=glue.import_lines(),
                glue=glue.definitions,
            )
        )

    def _through(self, change: ObservedChange) -> str | None:
        """Name a member of a replacement class by the class that it replaces."""
        if not self._is_on_replacement(change):
            return None
        return f"{self._replaced_at[id(change.snapshot.holder)]}.{change.key}"

    def _sort_unwatched(self, group: list[ObservedChange]) -> None:
        foreign = [change for change in group if not self._observer.is_port(change.snapshot.module)]
        if not foreign:
            self.port_state += [change.place for change in group]
        elif stub_name(foreign[0].snapshot.holder):
            reason = f"{foreign[0].package} is a stub here, so it has no source to bake into"
            self.left_out |= {change.place: reason for change in group}
        elif any(map(patches_elsewhere, foreign)):
            reason = f"it is outside the watched packages. Add `--watch {foreign[0].package}`."
            self.left_out |= {change.place: reason for change in group}

    def _refuse_what_is_no_patch(self, change: ObservedChange) -> None:
        kind = change.snapshot.kind
        if kind == "instance":
            raise Inexpressible("it is an attribute of one object")
        if kind == "function":
            raise Inexpressible("it changes a function object in place")
        if kind == "table" and not isinstance(change.snapshot.holder, dict):
            raise Inexpressible(f"it is an item of a {type(change.snapshot.holder).__name__}")
        if change.new is MISSING:
            raise Inexpressible("it is deleted")
        if change.key == "__bases__":
            raise Inexpressible("it gives a class other bases")
        if not is_code(change.new):
            raise Inexpressible(
                f"it becomes a value of type {type(change.new).__name__}, not a function or a class"
            )
        if kind == "table":
            self._refuse_a_table_that_fills_itself(change)
        successor = self._successors.get(id(change.snapshot.holder))
        if successor is not None and _member(successor, change.key) is not change.new:
            # A record would land on the replacement.
            raise Inexpressible(f"its class is then replaced by {self._writer.describe(successor)}")

    def _refuse_a_table_that_fills_itself(self, change: ObservedChange) -> None:
        store = self._observer.stores.of(change)[-1]
        if store.module and not _is_own(change, store.module):
            return
        if package_of(change.new) == change.package:
            raise Inexpressible("its own package enters it")
        if store.importing and store.module:
            # No statement of the port could be retired, so a record would enter it twice.
            raise Inexpressible(f"importing {store.importing} registers it, as it will with baked source")


def _binds_code(change: ObservedChange) -> bool:
    return change.is_of_a_name and is_code(change.new)


def _is_definition(change: ObservedChange) -> bool:
    """Say whether a change replaces a class where it is defined."""
    return isinstance(change.old, type) and change.place == f"{change.old.__module__}.{change.old.__name__}"


def _is_own(change: ObservedChange, module: str | None) -> bool:
    """Say whether a module is in the package that a change was made in."""
    return module is not None and module.partition(".")[0] == change.package


def _saved(change: ObservedChange) -> object:
    return function_of(change.new)


def _member(cls: object, name: str) -> object:
    for base in getattr(cls, "__mro__", ()):
        if name in vars(base):
            return vars(base)[name]
    return MISSING
