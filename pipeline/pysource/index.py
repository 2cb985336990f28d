"""Resolve dotted names to their definitions from source alone. Nothing on the roots is imported."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .. import files
from ..errors import nearest
from ..files import observations
from ..installation import extra_advice
from . import classes, exports
from .bindings import STAR, Binding, DottedName, assigned_value, dotted, position
from .definition import Definition, Key, Missing, defined_by
from .extensions import compiled_name
from .finder import Finder
from .importtime import reached_statements
from .source import Source, SourceError

_ALIAS_DEPTH = 20


class SourceIndex:
    """Follows names through the imports, re-exports and base classes of the modules below `roots`.

    The arguments are those of `Finder`. A module on the way that is unreadable raises `SourceError`.
    """

    def __init__(
        self,
        roots: Iterable[Path],
        substitutes: Mapping[Path, Path | None] | None = None,
        *,
        read: Callable[[Path], bytes] = files.read_bytes,
    ) -> None:
        self.finder = Finder(roots, substitutes, read)
        self.find = self.finder.find
        self._substitutes, self._read = substitutes, read
        self._following: set[Key] = set()
        self._exports: dict[tuple[str, str], Definition | None] = {}

    def with_content(self, file: Path, data: bytes) -> SourceIndex:
        """Give an index of the same modules, in which one file holds other bytes."""
        read = self._read
        return SourceIndex(
            self.finder.roots, self._substitutes, read=lambda path: data if path == file else read(path)
        )

    def resolve(self, name: str) -> Definition:
        """Find the definition that a dotted name means, or raise `SourceError` with the nearest name."""
        source, path = self.split(name)
        found = Definition(source, (), "module")
        for depth, part in enumerate(path, 1):
            inner = self.attribute(found, part)
            if inner is None:
                missing = self._missing(found, part)
                if depth == len(path):
                    raise missing
                raise SourceError(missing.message, missing.fix)
            found = inner
        return found

    def split(self, name: str) -> tuple[Source, DottedName]:
        """Split a dotted name into the module that it starts with, and the attributes after that."""
        first, *rest = name.split(".")
        source = self.find(first)
        if source is None:
            alike = [module for module in self.finder.names_in("") if module[0].lower() == first[:1].lower()]
            add_root = "No Python source for it is on the path: add its root to `sources`."
            fix = extra_advice(first) or did_you_mean(first, alike) or add_root
            raise SourceError(f"there is no module '{first}'", fix)
        while len(rest) > 1 and (child := self.find(f"{source.name}.{rest[0]}")):
            source, rest = child, rest[1:]
        return source, tuple(rest)

    def module(self, name: str) -> Definition | None:
        """Find a module, as a definition."""
        source = self.find(name)
        return Definition(source, (), "module") if source else None

    def attribute(self, owner: Definition, name: str) -> Definition | None:
        """Find what `owner.name` means."""
        owner = self.through_aliases(owner.holder or owner)
        if owner.kind == "opaque":
            return Definition(owner.source, (*owner.path, name), "opaque")
        if owner.kind != "module":
            return classes.member(self, owner, name)
        found = self.global_name(owner.source, name)
        if found is None or found.assumed:
            return self.module(f"{owner.module}.{name}") or found
        return found

    def walk(self, found: Definition | None, path: Iterable[str]) -> Definition | None:
        """Follow a chain of attributes from a definition."""
        for part in path:
            if found is None:
                break
            found = self.attribute(found, part)
        return found

    def global_name(self, source: Source, name: str, at: ast.stmt | None = None) -> Definition | None:
        """Find what a global means when the statement `at` runs, or once the module is imported."""
        found = self._global_name(source, name, at)
        key = (source.name, (name,))
        if found is None or found.key == key:
            return found
        return replace(found, via=(key, *found.via))

    def expression(self, source: Source, node: ast.AST, at: ast.stmt | None = None) -> Definition | None:
        """Find what `a.b.c` means at the top level of a module; `None` if the source does not tell."""
        path = dotted(node)
        if not path:
            return None
        try:
            return self.walk(self.global_name(source, path[0], at), path[1:])
        except SourceError:
            return None

    def aliases(self, found: Definition) -> Iterator[Definition]:
        """Give a definition, then whatever it is assigned from, as in `name = other.name`."""
        for _ in range(_ALIAS_DEPTH):
            yield found
            if found.origin:
                found = found.origin
                continue
            value = assigned_value(found.node)
            if value is None:
                return
            origin = self.expression(found.source, value, found.node)
            if origin is None:
                return
            found = origin

    def through_aliases(self, found: Definition) -> Definition:
        """Follow assignments of one name to another, to their end."""
        return list(self.aliases(found))[-1]

    def imported(self, binding: Binding) -> Definition | None:
        """Find what an import statement binds; `None` if its module or its name is not on the roots."""
        if binding.attribute is None:
            return self.module(binding.module)
        return self._imported_from(binding.module, binding.attribute)

    def exported(self, module: str, name: str) -> Definition | None:
        """Find what `from module import *` binds to a name."""
        # Modules that star-import each other are reached by very many ways. An answer inside a ring of
        # imports depends on where the search began, so it is kept only until that search ends.
        if (module, name) in self._exports:
            return self._exports[module, name]
        found = self._search_export(module, name)
        if self._following:
            self._exports[module, name] = found
        return found

    def surely_lacks(self, name: str) -> bool:
        """Say whether a dotted name is in a module whose source shows that it has no such name."""
        parent, _, last = name.rpartition(".")
        module = self.module(parent)
        if module is None or module.file is None or module.source.is_lazy:
            return False
        names = module.source.scope.names
        if "__getattr__" in names or not all(self.find(star.module) for star in names.get(STAR, ())):
            return False
        return self.attribute(module, last) is None

    @contextmanager
    def _follow(self, key: Key) -> Iterator[None]:
        """Note that a search is at a name, so that imports in a ring come to an end."""
        self._following.add(key)
        try:
            yield
        finally:
            self._following.remove(key)
            if not self._following:
                self._exports.clear()

    def _search_export(self, module: str, name: str) -> Definition | None:
        source = self.find(module)
        if source is None:
            # A compiled module has submodules that no file shows.
            parent = self.find(module.rpartition(".")[0])
            if parent and parent.compiled:
                return compiled_name(parent, name)
            return None
        if not exports.may_hold(source, name):
            return None
        if exports.is_exported(self.find, source, name) is False and not self._may_list(source, name):
            return None
        return self.global_name(source, name)

    def _may_list(self, source: Source, name: str) -> bool:
        """Whether a decorator of a module's function or class may add its name to `__all__`."""
        for binding in source.scope.names.get(name, ()):
            for decorator in getattr(binding.node, "decorator_list", ()):
                callee = decorator.func if isinstance(decorator, ast.Call) else decorator
                found = self.expression(source, callee, binding.node)
                if found and found.function and found.source.mentions("__all__"):
                    reached = reached_statements(found.source, found.path[:1]).values()
                    if any("__all__" in ast.dump(node) for nodes in reached for node in nodes):
                        return True
        return False

    def _global_name(self, source: Source, name: str, at: ast.stmt | None) -> Definition | None:
        if source.compiled:
            return compiled_name(source, name)
        bindings = _before(at, source.scope.names.get(name, []))
        stars = _before(at, source.scope.names.get(STAR, []))
        if bindings:
            stars = [star for star in stars if position(star.node) > position(bindings[-1].node)]
        starred = self._from_stars(source, name, stars[::-1])
        if starred and starred[1].kind != "opaque":
            return self._unless_contested(source, name, *starred)
        if bindings:
            return self._from_bindings(source, name, bindings)
        if starred:
            return starred[1]
        if at is None and source.is_lazy:
            return self._from_hints(source, name)
        return None

    def _unless_contested(self, source: Source, name: str, star: Binding, found: Definition) -> Definition:
        """What a star import gives, unless it may not bind the name and an earlier statement does."""
        exporter = self.find(star.module)
        is_listed = exporter is not None and exports.is_exported(self.find, exporter, name)
        key = (source.name, (STAR, STAR, name))
        if (is_listed and not star.is_nested) or key in self._following:
            return found
        with self._follow(key):
            rival = self._global_name(source, name, star.node)
        if rival is None or rival.assumed or rival.key == found.key:
            return found
        doubt = ""
        if not is_listed:
            doubt = f"{star.module} computes its `__all__`, so it may be {found.name} or {rival.name}"
        return Definition(source, (name,), "value", star.node, after=star.statement, doubt=doubt)

    def _imported_from(self, module_name: str, name: str) -> Definition | None:
        module = self.module(module_name)
        if module is None:
            return None
        key = (module_name, (name,))
        if key in self._following:
            # As in a package's own `from . import name`.
            return self.module(f"{module_name}.{name}")
        with self._follow(key):
            found = self.attribute(module, name)
        if found and found.assumed:
            # To import it by name is to say that it exists.
            return replace(found, assumed=False)
        return found

    def _from_bindings(self, source: Source, name: str, bindings: list[Binding]) -> Definition | None:
        last = bindings[-1]
        if last.is_nested:
            # Any branch of an `if` or a `try` may be the one that binds the name, or none.
            rivals = [binding for binding in bindings if binding.kind != "delete"]
        elif last.kind == "delete":
            return None
        else:
            rivals = [last]
        if all(rival.kind == "import" for rival in rivals):
            if agreed := _agreed([self.imported(rival) for rival in rivals]):
                return agreed
            if not last.is_nested:
                return foreign(source, last)
        definitions = (rival for rival in reversed(rivals) if rival.kind in ("function", "class"))
        return defined_by(source, (name,), next(definitions, last))

    def _from_stars(
        self, source: Source, name: str, stars: list[Binding]
    ) -> tuple[Binding, Definition] | None:
        """The first that has source, or else the first that is known to exist, or else the first."""
        key = (source.name, (STAR, name))
        if not stars or key in self._following:
            return None
        opaque = []
        with self._follow(key):
            for star in stars:
                if found := self.exported(star.module, name):
                    if found.kind != "opaque":
                        return star, found
                    opaque.append((star, found))
        return min(opaque, key=lambda starred: starred[1].assumed, default=None)

    def _from_hints(self, source: Source, name: str) -> Definition | None:
        hints = source.scope.hints
        for hint in hints.get(name, ()):
            if hint.kind == "import" and (found := self.imported(hint)):
                return found
        for module in exports.lazy_homes(source, name):
            if found := self._imported_from(module, name):
                return found
        if self.find(f"{source.name}.{name}"):
            return None
        starred = self._from_stars(source, name, exports.likeliest_first(hints.get(STAR, []), name))
        return starred[1] if starred else None

    def _missing(self, owner: Definition, name: str) -> Missing:
        owner = self.through_aliases(owner.holder or owner)
        with observations.unobserved():
            choices = self._names_in(owner)
        if owner.kind in ("module", "class"):
            message = f"{owner.name} has no attribute '{name}'"
        else:
            message = f"{owner.name} is no module or class, so its source does not show '{name}'"
        place = Definition(owner.source, (*owner.path, name), "missing")
        return Missing(message, did_you_mean(name, choices), place)

    def _names_in(self, owner: Definition) -> list[str]:
        if owner.kind != "module":
            return classes.member_names(self, owner)
        scope = owner.source.scope
        names = [*scope.names, *scope.hints, *self.finder.names_in(owner.module)]
        for star in scope.names.get(STAR, ()):
            if starred := self.find(star.module):
                names += starred.scope.names
        return names


def foreign(source: Source, binding: Binding) -> Definition:
    """Make the definition of a name that is imported from where no source is."""
    path = (binding.attribute,) if binding.attribute else ()
    return Definition(Source(binding.module, source.root), path, "opaque")


def _before(at: ast.stmt | None, bindings: list[Binding]) -> list[Binding]:
    if at is None:
        return bindings
    return [binding for binding in bindings if position(binding.node) < position(at)]


def _agreed(definitions: list[Definition | None]) -> Definition | None:
    """The one definition that they all are."""
    first = next(iter(definitions), None)
    if first and all(other and other.key == first.key for other in definitions):
        return first
    return None


def did_you_mean(name: str, choices: Iterable[str]) -> str | None:
    """Suggest the nearest other name, if one is near."""
    match = nearest(name, set(choices) - {name})
    return f"Did you mean '{match}'?" if match else None
