"""Follow names through imports, re-exports and base classes, in the modules that can be found."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator
from dataclasses import replace

from .calls import callee_name
from .modules import Module, Modules
from .values import Choice, Class, Constant, Function, Imported, Instance, Scope, Value

_LONGEST_CHAIN = 30


class Names:
    def __init__(self, modules: Modules, bind_top_level: Callable[[Scope], None]) -> None:
        self.modules, self._bind_top_level = modules, bind_top_level
        self._scopes: dict[Module, Scope] = {}
        self._following: set[str] = set()

    def top_level(self, module: Module) -> Scope:
        if module not in self._scopes:
            self._scopes[module] = Scope(module, module.name)
            self._bind_top_level(self._scopes[module])
        return self._scopes[module]

    def look_up(self, scope: Scope | None, name: str) -> Value | None:
        """What a bare name means in a scope."""
        if name == "__name__" and scope is not None:
            return Constant(scope.module.name)
        while scope is not None:
            if (value := self._own(scope, name, set())) is not None:
                return value
            scope = scope.outer
        return Imported(f"builtins.{name}") if hasattr(builtins, name) else None

    def _own(self, scope: Scope, name: str, seen: set[str]) -> Value | None:
        if name in scope.names:
            return scope.names[name]
        for star in reversed(scope.stars):
            if star not in seen and (module := self.modules.named(star)):
                seen.add(star)
                if self._own(self.top_level(module), name, seen) is not None:
                    return Imported(f"{star}.{name}")
        return None

    def definition(self, value: Value) -> Value:
        """What an imported name stands for; the name itself if its source is not at hand."""
        if not isinstance(value, Imported) or value.dotted in self._following:
            return value
        if len(self._following) > _LONGEST_CHAIN or "." not in value.dotted:
            return value
        self._following.add(value.dotted)
        try:
            return self._follow(value)
        finally:
            self._following.remove(value.dotted)

    def _follow(self, value: Imported) -> Value:
        parent, _, name = value.dotted.rpartition(".")
        if module := self.modules.named(parent):
            found = self._own(self.top_level(module), name, set())
        else:
            owner = self.definition(Imported(parent))
            if isinstance(owner, Imported) and owner.dotted != parent:
                found = Imported(f"{owner.dotted}.{name}")
            else:
                found = self.member(owner, name)
        while isinstance(found, Choice) and len(found.options) == 1:
            found = found.options[0][1]
        return value if found is None else self.definition(found)

    def is_missing(self, dotted: str) -> bool:
        """Whether a module that we can read surely has no such name."""
        parent, _, name = dotted.rpartition(".")
        module = self.modules.named(parent)
        if module is None or self.modules.path_of(dotted):
            return False
        scope = self.top_level(module)
        open_ended = "__getattr__" in scope.names or not all(map(self.modules.named, scope.stars))
        return not open_ended and self._own(scope, name, set()) is None

    def lineage(self, cls: Class) -> Iterator[Value]:
        """A class and its bases, nearest first. A base without source stays an imported name."""
        waiting: list[Value] = [cls]
        seen: list[Value] = []
        while waiting:
            if (each := self.definition(waiting.pop(0))) not in seen:
                seen.append(each)
                yield each
                waiting[:0] = each.bases if isinstance(each, Class) else []

    def member(self, owner: Value, name: str, *, after: Class | None = None) -> Value | None:
        """An attribute of a class or an instance, with methods bound. `after` is for `super()`."""
        if isinstance(owner, Instance) and name in owner.attributes and after is None:
            return owner.attributes[name]
        cls = owner.of if isinstance(owner, Instance) else owner
        if not isinstance(cls, Class):
            return None
        classes = [each for each in self.lineage(cls) if isinstance(each, Class)]
        for each in classes[classes.index(after) + 1 :] if after in classes else classes:
            if (found := each.members.names.get(name)) is not None:
                return _bound(found, owner, cls, each) if isinstance(found, Function) else found
        return None


def decorators(node: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {callee_name(each) for each in node.decorator_list}


def _bound(function: Function, owner: Value, cls: Class, holder: Class) -> Function:
    kinds = decorators(function.node)
    receiver = owner if isinstance(owner, Instance) and "staticmethod" not in kinds else None
    return replace(function, owner=holder, receiver=cls if "classmethod" in kinds else receiver)
