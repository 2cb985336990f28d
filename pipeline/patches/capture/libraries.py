"""What the source of the patched libraries says about a target."""

from __future__ import annotations

from ...pysource import classes
from ...pysource.bindings import assigned_value, dotted
from ...pysource.definition import Definition, Missing
from ...pysource.index import SourceIndex
from ...pysource.neighbours import modules_in
from ...pysource.source import SourceError, top_package
from ...pysource.tables import find_entry
from ..patch import split_target


class Library:
    """Answers only what the source shows. Where there is none, nothing is assumed."""

    def __init__(self, index: SourceIndex) -> None:
        self.index = index

    def has_source(self, package: str) -> bool:
        """Say whether the source of a package is at hand."""
        try:
            source = self.index.find(package)
        except SourceError:
            return False
        return source is not None and not source.compiled

    def definition_name(self, target: str) -> str:
        """Give the name that all the spellings of a target share."""
        name, keys = split_target(target)
        found = self._definition(name)
        if found and found.kind != "opaque":
            name = found.name
        return name + "".join(f"[{key!r}]" for key in keys)

    def respelt(self, target: str) -> str:
        """Name a target by its own package, where it was reached as `lib.user.nn.functional.f`."""
        owner_name, _, name = target.rpartition(".")
        owner = self._definition(owner_name) if "[" not in target else None
        if owner is None or owner.kind == "opaque" or top_package(owner.module) == top_package(target):
            return target
        return f"{owner.name}.{name}"

    def is_importers_name(self, target: str) -> bool:
        """Say whether a target is a module's name for something that another module defines."""
        owner = self._definition(target.rpartition(".")[0]) if "[" not in target else None
        if owner is None or owner.kind != "module":
            return False
        found = self._definition(target)
        if found is None or found.module == owner.module:
            return False
        # Otherwise it is written in C, and is patched in the module that exposes it in any case.
        return found.kind != "opaque" or target.rpartition(".")[2] in owner.source.scope.names

    def twins_of(self, target: str) -> list[str]:
        """For a target such as `Norm = FusedNorm`, list the library's other globals that say the same."""
        alias = self._definition(target)
        if alias is None or alias.kind != "value" or len(alias.path) != 1:
            return []
        meanings = self._assigned_to(alias)
        twins = []
        for source in modules_in(self.index, top_package(alias.module)) if meanings else ():
            if source is not alias.source and source.mentions(alias.qualname):
                twin = self._definition(f"{source.name}.{alias.qualname}")
                if twin and twin.source is source and meanings & self._assigned_to(twin):
                    twins.append(twin.name)
        return twins

    def _assigned_to(self, alias: Definition) -> set[str]:
        bindings = alias.source.scope.names.get(alias.qualname, [])
        return {path[-1] for binding in bindings if (path := dotted(assigned_value(binding.node)))}

    def inherits(self, cls: str, member: str, base: str) -> bool:
        """Say whether a class is sure to take a member from, or through, a certain base."""
        found = self._definition(cls)
        if found is None or (own := self._definition(f"{cls}.{member}")) is None or own.holder is None:
            return False
        ancestors = [ancestor.name for ancestor in classes.ancestry(self.index, found).classes]
        holder = own.holder.name.rpartition(".")[0]
        return base in ancestors and holder in ancestors[ancestors.index(base) :]

    def is_code(self, name: str) -> bool:
        """Say whether a name is sure to hold a function, a class or a module."""
        found = self._definition(name)
        return found is not None and found.kind in ("function", "class", "module") and not found.assumed

    def is_decorated_with(self, target: str, decorator: str) -> bool:
        """Say whether a target is a `def` under a decorator such as `staticmethod`."""
        found = self._definition(target)
        return found is not None and decorator in classes.decorator_names(found.function)

    def is_missing(self, target: str) -> bool:
        """Say whether a target surely does not exist."""
        name, keys = split_target(target)
        if not keys:
            return self.has_attribute(*name.rsplit(".", 1)) is False
        try:
            find_entry(self.index, name, keys)
        except SourceError as error:
            return isinstance(error, Missing) and self._definition(name) is not None
        return False

    def has_attribute(self, owner: str, name: str) -> bool | None:
        """Answer `hasattr` for the unpatched library; `None` if its source does not tell."""
        holder = self._definition(owner)
        if holder is None:
            return None
        if member := self._definition(f"{owner}.{name}"):
            return None if member.assumed else True
        try:
            if holder.kind == "module":
                is_absent = self.index.surely_lacks(f"{holder.name}.{name}")
            elif holder.kind == "class":
                # A decorator such as `dataclass` adds special members.
                may_be_added = name.startswith("__") and classes.decorator_names(holder.node)
                is_absent = not may_be_added and not classes.ancestry(self.index, holder).unknown
            else:
                is_marker = not name.startswith("__") and not holder.source.mentions(name)
                is_absent = holder.kind == "function" and is_marker
        except SourceError:
            return None
        return False if is_absent else None

    def _definition(self, name: str) -> Definition | None:
        try:
            return self.index.resolve(name)
        except SourceError:
            return None
