"""Resolve dotted names to their definitions from source alone. Nothing on the roots is imported."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from .. import files
from ..errors import nearest
from ..files import observed
from . import classes, exports
from .bindings import STAR, Binding, assigned_value, dotted, position
from .definition import Definition, Key, Missing
from .source import Finder, Source, Unbakeable, is_standard

_STAR_IMPORT = re.compile(rb"import[\s\\]*\*")
_ALIAS_DEPTH = 20


class SourceIndex:
    """The modules below `roots`, in import order. `substitutes` maps a file to the one to read instead."""

    def __init__(self, roots: Iterable[Path], substitutes: Mapping[Path, Path | None] | None = None) -> None:
        self.finder = Finder(roots, substitutes or {})
        self.find = self.finder.find
        self._following: set[Key] = set()

    def resolve(self, name: str) -> Definition:
        """The definition that a dotted name means. Raises `Unbakeable`, with the nearest name."""
        source, path = self.split(name)
        found = Definition(source, (), "module")
        for place, part in enumerate(path, 1):
            try:
                found = self.attribute(found, part) or self._missing(found, part)
            except Missing as error:
                raise (error if place == len(path) else Unbakeable(error.message, error.fix)) from None
        return found

    def split(self, name: str) -> tuple[Source, tuple[str, ...]]:
        """The module that a dotted name starts with, and the attributes after it."""
        first, *rest = name.split(".")
        if (source := self.find(first)) is None:
            alike = [each for each in self._submodules("") if each[0].lower() == first[:1].lower()]
            fix = (
                _did_you_mean(first, alike)
                or "No Python source for it is on the path: add its root to `sources`."
            )
            raise Unbakeable(f"there is no module '{first}'", fix)
        while len(rest) > 1 and (child := self.find(f"{source.name}.{rest[0]}")):
            source, rest = child, rest[1:]
        return source, tuple(rest)

    def attribute(self, owner: Definition, name: str) -> Definition | None:
        owner = self.through_aliases(owner.holder or owner)
        if owner.kind == "module":
            return self.global_name(owner.source, name) or self._module(f"{owner.module}.{name}")
        if owner.kind == "opaque":
            return Definition(owner.source, (*owner.path, name), "opaque")
        return classes.member(self, owner, name)

    def global_name(self, source: Source, name: str, at: ast.stmt | None = None) -> Definition | None:
        """What a global means when the statement `at` runs, or once the module is imported."""
        if source.compiled:
            return Definition(source, (name,), "opaque") if _may_have(source, name) else None
        scope = source.scope
        bound = [each for each in scope.names.get(name, ()) if _precedes(each, at)]
        stars = [each for each in scope.names.get(STAR, ()) if _precedes(each, at)]
        later = [each for each in stars if not bound or position(each.node) > position(bound[-1].node)]
        starred = self._from_stars(source, name, reversed(later))
        if starred and not (bound and starred.kind == "opaque"):
            return starred
        if bound:
            return self._from_bindings(source, name, bound)
        return self._from_hints(source, name) if at is None and source.is_lazy else None

    def expression(self, source: Source, node: ast.AST, at: ast.stmt | None = None) -> Definition | None:
        """What `a.b.c` means at the top level of a module; `None` if the source does not tell."""
        path = dotted(node)
        try:
            return self.walk(self.global_name(source, path[0], at), path[1:]) if path else None
        except Unbakeable:
            return None

    def walk(self, found: Definition | None, path: Iterable[str]) -> Definition | None:
        for part in path:
            found = found and self.attribute(found, part)
        return found

    def aliases(self, found: Definition) -> Iterator[Definition]:
        """A definition, then whatever it is assigned from, as in `name = other.name`."""
        following: Definition | None = found
        for _ in range(_ALIAS_DEPTH):
            if following is None:
                return
            yield following
            value = assigned_value(following.node)
            following = self.expression(following.source, value, following.node) if value else None

    def through_aliases(self, found: Definition) -> Definition:
        return list(self.aliases(found))[-1]

    def imported(self, binding: Binding) -> Definition | None:
        """What an import statement binds; `None` if its module or its name is not on the roots."""
        module = self._module(binding.module)
        if module is None or binding.attribute is None:
            return module
        key = (binding.module, (binding.attribute,))
        if key in self._following:
            return self._module(f"{binding.module}.{binding.attribute}")
        self._following.add(key)
        try:
            return self.attribute(module, binding.attribute)
        finally:
            self._following.remove(key)

    def _module(self, name: str) -> Definition | None:
        source = self.find(name)
        return Definition(source, (), "module") if source else None

    def _from_bindings(self, source: Source, name: str, bound: list[Binding]) -> Definition | None:
        last = bound[-1]
        if last.kind == "delete" and last.node is last.statement:
            return None
        # Any branch of an `if` or a `try` may be the one that binds the name, or none.
        rivals = [last] if last.node is last.statement else [each for each in bound if each.kind != "delete"]
        if all(each.kind == "import" for each in rivals):
            found = [self.imported(each) for each in rivals]
            if len({each and each.key for each in found}) == 1 and found[0] is not None:
                return found[0]
            if last.node is last.statement:
                return foreign(source, last)
        own = next((each for each in reversed(rivals) if each.kind in ("function", "class")), last)
        kind = own.kind if own.kind in ("function", "class") else "value"
        return Definition(source, (name,), kind, own.node)

    def _from_stars(self, source: Source, name: str, stars: Iterable[Binding]) -> Definition | None:
        key, opaque = (source.name, (STAR, name)), None
        if key in self._following:
            return None
        self._following.add(key)
        try:
            for star in stars:
                found = self._exported(star, name)
                if found and found.kind != "opaque":
                    return found
                opaque = opaque or found
        finally:
            self._following.remove(key)
        return opaque

    def _exported(self, star: Binding, name: str) -> Definition | None:
        source = self.find(star.module)
        if source is None:
            parent = self.find(star.module.rpartition(".")[0])
            return self.global_name(parent, name) if parent and parent.compiled else None
        # A package may star-import hundreds of files, and most need no parsing.
        if source.file and name.encode() not in source.data and not _STAR_IMPORT.search(source.data):
            return None
        if not exports.is_exported(source, name):
            return None
        return self.global_name(source, name)

    def _from_hints(self, source: Source, name: str) -> Definition | None:
        for hint in source.scope.hints.get(name, ()):
            if hint.kind == "import" and (found := self.imported(hint)):
                return found
        for module in exports.lazy_homes(source, name):
            if found := self.imported(Binding(name, "import", ast.Pass(), ast.Pass(), module, name)):
                return found
        if self.find(f"{source.name}.{name}"):
            return None
        return self._from_stars(source, name, exports.likeliest_first(source.scope.hints.get(STAR, []), name))

    def _missing(self, owner: Definition, name: str) -> Definition:
        owner = self.through_aliases(owner.holder or owner)
        with observed.unobserved():
            choices = self._names_in(owner)
        message = f"{owner.name} has no attribute '{name}'"
        if owner.kind not in ("module", "class"):
            message = f"{owner.name} is no module or class, so its source does not show '{name}'"
        place = Definition(owner.source, (*owner.path, name), "missing")
        raise Missing(message, _did_you_mean(name, choices), place)

    def _names_in(self, owner: Definition) -> list[str]:
        if owner.kind != "module":
            return classes.member_names(self, owner)
        scope = owner.source.scope
        starred = (self.find(each.module) for each in scope.names.get(STAR, ()))
        others = [name for source in starred if source for name in source.scope.names]
        return [*scope.names, *scope.hints, *others, *self._submodules(owner.module)]

    def _submodules(self, parent: str) -> list[str]:
        with observed.unobserved():
            entries = [
                name for folder, _ in self.finder.folders_of(parent) for name in files.list_dir(folder)
            ]
        return [name for entry in entries if (name := entry.removesuffix(".py")).isidentifier()]


def _precedes(binding: Binding, at: ast.stmt | None) -> bool:
    return at is None or position(binding.node) < position(at)


def foreign(source: Source, binding: Binding) -> Definition:
    """A name imported from where no source is."""
    path = (binding.attribute,) if binding.attribute else ()
    return Definition(Source(binding.module, source.root), path, "opaque")


def _may_have(source: Source, name: str) -> bool:
    """Only a compiled module of the standard library can be asked: importing it runs nobody's code."""
    spec = (
        importlib.util.find_spec(source.name) if is_standard(source.name) and "." not in source.name else None
    )
    if spec is None or not (spec.origin == "built-in" or str(spec.origin).endswith(".so")):
        return True
    return hasattr(importlib.import_module(source.name), name)


def _did_you_mean(name: str, choices: Iterable[str]) -> str | None:
    match = nearest(name, set(choices) - {name})
    return match and f"Did you mean '{match}'?"
