"""The value of a name. pysource says where it is defined, and a walk of that module says what it holds."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...pysource.classes import decorator_names, resolution_order
from ...pysource.definition import Definition
from ...pysource.source import Source
from .port import Port
from .values import (
    Alternatives,
    ClassValue,
    Constant,
    FunctionValue,
    ImportedName,
    Instance,
    Namespace,
    Value,
)

_LONGEST_CHAIN = 30


class ValueLookup:
    """Gives the values of variables, imported names and members."""

    def __init__(self, port: Port, bind_top_level: Callable[[Namespace], None]) -> None:
        """`bind_top_level` walks a module's statements, to fill its namespace."""
        self.port = port
        self._bind_top_level = bind_top_level
        self._top_levels: dict[Source, Namespace] = {}
        self._following: set[str] = set()

    def top_level(self, module: Source) -> Namespace:
        """Give the globals of a module once it is imported."""
        if module not in self._top_levels:
            self._top_levels[module] = Namespace(module, module.name)
            self._bind_top_level(self._top_levels[module])
        return self._top_levels[module]

    def variable(self, innermost: Namespace, name: str) -> Value | None:
        """Give what a bare name holds in a namespace; `None` if nothing shows that it is bound."""
        if name == "__name__":
            return Constant(innermost.module.name)
        namespace: Namespace | None = innermost
        while namespace is not None:
            if name in namespace.names:
                return namespace.names[name]
            for star in reversed(namespace.stars):
                found = self._exported(star, name)
                if found and not found.assumed:
                    return ImportedName(f"{star}.{name}")
            namespace = namespace.outer
        if hasattr(builtins, name):
            return ImportedName(f"builtins.{name}")
        return None

    def import_star(self, namespace: Namespace, module: str) -> None:
        """Do `from module import *`: it brings new names on demand, and replaces bound ones now."""
        namespace.stars.append(module)
        for name, value in list(namespace.names.items()):
            found = self._exported(module, name)
            if found and found.kind != "opaque" and found.file != namespace.module.file:
                imported = ImportedName(f"{module}.{name}")
                # A name that goes on meaning the same keeps its spelling, which is the manifest's.
                if self.definition(imported) != self.definition(value):
                    namespace.names[name] = imported

    def definition(self, value: Value) -> Value:
        """Give what an imported name stands for; the name itself if its source is not at hand."""
        if not isinstance(value, ImportedName) or "." not in value.dotted:
            return value
        if value.dotted in self._following or len(self._following) > _LONGEST_CHAIN:
            return value
        self._following.add(value.dotted)
        try:
            found = self._value_of(value.dotted)
            while isinstance(found, Alternatives) and len(found.options) == 1:
                _, found = found.options[0]
            return value if found is None else self.definition(found)
        finally:
            self._following.remove(value.dotted)

    def lineage(self, cls: ClassValue) -> list[Value]:
        """List a class and its bases, nearest first. A base without source stays an imported name."""

        def bases_of(value: Value) -> Sequence[Value]:
            if isinstance(value, ClassValue):
                return [self.definition(base) for base in value.bases]
            return ()

        return resolution_order(cls, bases_of, identity=id)

    def member(self, owner: Value, name: str, *, after: ClassValue | None = None) -> Value | None:
        """Give an attribute of a class or an instance, with methods bound. `after` is for `super()`."""
        cls: Value | None = owner
        if isinstance(owner, Instance):
            if name in owner.attributes and after is None:
                return owner.attributes[name]
            cls = owner.of
        if not isinstance(cls, ClassValue):
            return None
        holders = [base for base in self.lineage(cls) if isinstance(base, ClassValue)]
        if after in holders:
            holders = holders[holders.index(after) + 1 :]
        for holder in holders:
            found = holder.members.names.get(name)
            if isinstance(found, FunctionValue):
                return replace(found, owner=holder, receiver=_receiver(found, owner, cls))
            if found is not None:
                return found
        return None

    def _exported(self, module: str, name: str) -> Definition | None:
        with self.port.skipping_unparsable():
            return self.port.index.exported(module, name)
        return None

    def _value_of(self, dotted: str) -> Value | None:
        parent, _, name = dotted.rpartition(".")
        with self.port.skipping_unparsable():
            if module := self.port.index.module(parent):
                return self._value_at(self.port.index.attribute(module, name))
            owner = self.definition(ImportedName(parent))
            if isinstance(owner, ImportedName) and owner.dotted != parent:
                return ImportedName(f"{owner.dotted}.{name}")
            return self.member(owner, name)
        return None

    def _value_at(self, found: Definition | None) -> Value | None:
        if found is None or found.assumed:
            return None
        if found.kind in ("module", "opaque") or found.file is None:
            return ImportedName(found.name)
        module = self.port.open(found.file)
        if module is None:
            return None
        return self.top_level(module).names.get(found.qualname)


def _receiver(method: FunctionValue, owner: Value, cls: ClassValue) -> Value | None:
    """What a method that is taken from `owner` gets as its first argument."""
    decorators = decorator_names(method.node)
    if "classmethod" in decorators:
        return cls
    if isinstance(owner, Instance) and "staticmethod" not in decorators:
        return owner
    return None
