"""Choose the target of each observed change from the source: a definition, or one importer's name."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...formats.capture import CapturedPatch, CapturedRegistration, CapturedTarget
from ...pysource.bindings import STAR, Binding, assigned_value, dotted
from ...pysource.definition import Missing
from ...pysource.index import SourceIndex
from ...pysource.source import Source, SourceError, with_parents
from ..patch import Patch, split_target


@dataclass(kw_only=True)
class ObservedTarget:
    """One target of the manifest, with the changes that its records stand for."""

    name: str
    captured: CapturedTarget
    places: list[str]
    is_local: bool = False
    patches: list[CapturedPatch]
    refusal: str | None = None
    """Why it can have no records, if so."""
    overwritten: list[str] = field(default_factory=list)
    retires: list[str] = field(default_factory=list)

    def records(self, why: str) -> list[Patch]:
        """Write its records, innermost first."""
        return [
            Patch(
                target=self.name,
                patch=patch.patch,
                kind=patch.kind,
                create="yes" if self.captured.added and patch.kind == "replace" else "no",
                local=self.is_local,
                imported=patch.imported,
                retires=tuple(self.retires) if patch is self.patches[-1] else (),
                why=why,
            )
            for patch in self.patches
        ]


class TargetChooser:
    """Turns the changes that the probe saw into targets."""

    def __init__(
        self, index: SourceIndex, registrations: list[CapturedRegistration], watched: list[str]
    ) -> None:
        self._index = index
        self._watched = watched
        self._registered: dict[str, list[CapturedRegistration]] = {}
        for call in registrations:
            self._registered.setdefault(self._definition_name(call.target), []).append(call)

    def choose(self, captured: list[CapturedTarget]) -> list[ObservedTarget]:
        """List the targets. A name that takes its value from a patched one needs no record of its own."""
        targets = [target for change in captured for target in self._targets_of(change)]
        by_place = {place: target for target in targets for place in target.places}
        for target in targets:
            origins = [by_place[name] for name in self._origins(target.places[0]) if name in by_place]
            if origins and not target.captured.is_on_patch:
                _subtract(target, origins[0])
            self._note_other_statements(target)
        return targets

    def _targets_of(self, captured: CapturedTarget) -> Iterator[ObservedTarget]:
        families: dict[str, list[str]] = {}
        for place in captured.places:
            origins = [name for name in self._origins(place) if name in captured.places]
            root = [place, *origins][-1]
            family = families.setdefault(root, [root])
            if place != root:
                family.append(place)
        for root, places in families.items():
            target = ObservedTarget(name=root, captured=captured, places=places, patches=captured.patches)
            if captured.through and (not self._is_watched(root) or self._is_registered(captured.through)):
                target.name = self._definition_name(captured.through)
            elif not self._is_watched(root):
                package = root.partition(".")[0]
                target.refusal = f"it is outside the watched packages. Add `--watch {package}`."
            elif "[" in root:
                target.refusal = _unwritable_key(root)
            elif self._is_imported(root):
                target.is_local = True
            elif not self._global(root):
                target.name = self._definition_name(root)
            yield target

    def _note_other_statements(self, target: ObservedTarget) -> None:
        """Find the statements that patch a target and that baking would not know from its records."""
        captured = target.captured
        target.overwritten = list(captured.overwritten)
        recorded = {patch.patch for patch in target.patches}
        modules = set()
        for call in self._registered.get(self._definition_name(target.name), ()):
            if call.patch not in recorded or not self._is_spelt_out(call):
                modules.add(call.module)
            if call.patch and call.patch not in (*captured.made_of, *target.overwritten):
                target.overwritten.append(call.patch)
        if captured.glue or captured.overwritten:
            modules.update(captured.assigned_in)
        target.retires = sorted(modules)

    def _is_spelt_out(self, call: CapturedRegistration) -> bool:
        source = self._index.find(call.module)
        return source is not None and any(f"{call.target}{quote}".encode() in source.data for quote in "'\"")

    def _is_watched(self, place: str) -> bool:
        return any(parent in self._watched for parent in with_parents(place.partition("[")[0]))

    def _is_registered(self, name: str) -> bool:
        return self._definition_name(name) in self._registered

    def _definition_name(self, place: str) -> str:
        try:
            definition = self._index.resolve(place)
        except Missing as error:
            return error.place.name
        except SourceError:
            return place
        if definition.kind == "opaque":
            return place
        return definition.name

    def _global(self, place: str) -> tuple[Source, str] | None:
        """Split the place of a module's global into the module and the name."""
        module, _, name = place.rpartition(".")
        source = None if "[" in place else self._index.find(module)
        if source is None or source.file is None or source.compiled:
            return None
        return source, name

    def _is_imported(self, place: str) -> bool:
        """Say whether a place is a global that its module imports, other than from its package's C code."""
        found = self._global(place)
        if found is None:
            return False
        if self._definition_name(place) != place:
            return True
        if any(binding.is_nested for binding in _last_bindings(*found)):
            # Baking patches such a name in its own module anyway.
            return False
        origins = self._imports(*found)
        return any(
            origin.partition(".")[0] != place.partition(".")[0] or self._global(origin) for origin in origins
        )

    def _origins(self, place: str) -> list[str]:
        """List the globals from which a global takes its value, directly or not, the nearest first."""
        chain = [place]
        for name in chain:
            if found := self._global(name):
                chain += [origin for origin in self._direct_origins(*found) if origin not in chain]
        # A lazy module has no import statement to follow.
        if self._global(place) and (definition := self._definition_name(place)) not in chain:
            chain.append(definition)
        return chain[1:]

    def _direct_origins(self, source: Source, name: str) -> list[str]:
        origins = self._imports(source, name)
        for binding in _last_bindings(source, name):
            value = assigned_value(binding.node)
            if value and len(path := dotted(value)) == 1:
                origins.append(f"{source.name}.{path[0]}")
            elif value and (origin := self._index.expression(source, value, binding.node)):
                origins.append(origin.name)
        return origins

    def _imports(self, source: Source, name: str) -> list[str]:
        """List the names that a module may import as one of its globals."""
        if bindings := _last_bindings(source, name):
            return [binding.imported_name for binding in bindings if binding.attribute]
        try:
            stars = source.scope.names.get(STAR, [])
            return [f"{star.module}.{name}" for star in stars if self._index.exported(star.module, name)]
        except SourceError:
            return []


def _last_bindings(source: Source, name: str) -> list[Binding]:
    """List the bindings of a global that may be the last to run. Baking names a module that is unreadable."""
    try:
        bindings = source.scope.names.get(name, [])
    except SourceError:
        return []
    if bindings and bindings[-1].is_nested:
        return bindings
    return bindings[-1:]


def _subtract(target: ObservedTarget, origin: ObservedTarget) -> None:
    """Fit the records of a name to the fact that, baked, it starts with the patch of its origin."""
    if target.refusal or origin.refusal or target.patches[0].kind == "replace":
        return
    below = [(patch.kind, patch.patch) for patch in origin.patches]
    own = [(patch.kind, patch.patch) for patch in target.patches]
    if own[: len(below)] == below:
        target.patches = target.patches[len(below) :]
    else:
        target.refusal = f"it wraps the original {origin.name}, which gets another patch"


def _unwritable_key(place: str) -> str | None:
    try:
        split_target(place)
    except ValueError:
        return "it is an entry of a table, and a record can name only literal keys"
    return None
