"""A name whose patches cannot be imported yet, because their modules import this one."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .holders import OwnReference, replace_everywhere
from .import_state import in_progress, running_modules
from .lazy_values import Action, Imported, LazyValue, already_loaded, is_compiling, outside_graph
from .members import MISSING, function_of
from .referents import bases_for, for_candidates, function_referent, peek_through


class Deferral(NamedTuple):
    """How long a name waits for its patches. `sites.patch` explains the fields."""

    after: Sequence[str]
    eager: bool
    subclassed_in: Sequence[str]


pending: list[DeferredName] = []
"""The names that still wait."""

bound: list[DeferredName] = []
"""The names that have waited."""


class DeferredName:
    """The referent of a name that waits: until its first use, or until no module of `after` is running."""

    result: LazyValue
    proxy: Callable[[], object]
    """A weak reference, which tells whether anything still holds the proxy."""

    def __init__(self, name: str, original: Any, code: Sequence[Imported], deferral: Deferral) -> None:
        self.name = name
        self.original = original
        self.code = code
        self.deferral = deferral
        self._temporary_base: type | None = None
        self._is_settled = False

    def start(self, proxy: object, make: Callable[[], object], assign: Action) -> None:
        """Begin to wait. Once the patches are imported, `assign` gets what `make` returns.

        That then takes the place of `proxy` in everything that holds it.
        """

        def finish(_: object) -> None:
            pending.remove(self)
            if self._temporary_base:
                self._move_subclasses(self._temporary_base)
            settle()

        def settle() -> None:
            # A trace guards on the proxy that it has just read, so the next use outside one does this.
            if self._is_settled or is_compiling():
                return
            self._is_settled = True
            bound.append(self)
            assign(self.result.value)
            if (held := self.proxy()) is not None:
                replace_everywhere(held, self.real)

        self.proxy = OwnReference(function_of(proxy))
        self._settle = outside_graph(settle)
        self.result = LazyValue(lambda *_: make(), *self.code)
        self.result.when_loaded(finish)
        pending.append(self)

    @property
    def real(self) -> object:
        """What the holders of the proxy get, once the name is bound."""
        if function_referent(self.proxy()) is None:
            return self.result.value
        return self.result.function

    def bind_if_safe(self) -> None:
        """Bind the name now, unless importing its patches might still meet an unfinished module."""
        needed = [*(imported.module for imported in self.code), *self.deferral.after]
        already_imported = all(module in sys.modules for module in needed)
        if (self.deferral.eager or already_imported) and not any(map(in_progress, self.deferral.after)):
            self.result.load()

    def resolve(self) -> LazyValue:
        """Return the patched value, importing the patches if need be."""
        if self._is_used_by_torch_itself():
            return already_loaded(self.original)
        self.result.load()
        self._settle()
        return self.result

    def _is_used_by_torch_itself(self) -> bool:
        """A port needs torch, so `import torch` gets the original of its own names and of Python's."""
        if self.result.loaded or self.deferral.eager or self.original is MISSING or not in_progress("torch"):
            return False
        package = self.name.partition(":")[0].partition(".")[0]
        return package == "torch" or package in sys.stdlib_module_names

    def under(self, flags: object) -> object:
        """Return the patched value, which no flag changes."""
        return self.resolve().value

    def hashed_as(self) -> object:
        """Return the real object, but nothing until its holders have been given that."""
        if not self._is_settled:
            return MISSING
        return peek_through(self.result.value)

    def peek(self) -> object:
        """Return the patched value, or the original during an import if the name still waits."""
        if not self.result.loaded and running_modules():
            return self.original
        return self.result.get()

    def bases(self) -> tuple[type, ...]:
        """Return the patched class or, where the build has allowed that, the original behind a marker."""
        innermost = next(iter(running_modules()), None)
        if self.result.loaded or innermost not in self.deferral.subclassed_in:
            return bases_for(self.result.get())
        if self._temporary_base is None:
            self._temporary_base = self._make_temporary_base()
        return self._temporary_base, self.original

    def for_candidates(self, action: Action) -> None:
        """Call `action` with everything that the name may mean, once it is bound."""
        self.result.when_loaded(lambda value: for_candidates(value, action))

    def _make_temporary_base(self) -> type:
        """Return a class that hides the original's members, so that using one binds the name."""
        names = {name for base in self.original.__mro__ for name in vars(base) if not name.startswith("__")}
        names -= {"_abc_impl", *getattr(self.original, "__abstractmethods__", ())}
        members = {name: _DeferredMember(self, name) for name in ("__init__", *sorted(names))}
        return type("NotYetPatched", (), members)

    def _move_subclasses(self, temporary_base: type) -> None:
        """Give their real base to the subclasses that were made on the original."""
        (real_base,) = self.bases()
        subclasses: list[type] = temporary_base.__subclasses__()
        for subclass in subclasses:
            bases = [base for base in subclass.__bases__ if base is not temporary_base]
            earlier = itertools.takewhile(lambda base: base is not self.original, bases)
            # If the replacement extends a base that the subclass lists first, no order could hold both.
            if not any(base in real_base.__mro__ for base in earlier):
                bases = [_swapped(base, self.original, real_base) for base in bases]
            subclass.__bases__ = tuple(bases)


class _DeferredMember:
    """A member of a subclass that waits for its real base. Reading it brings that base."""

    def __init__(self, deferred: DeferredName, name: str) -> None:
        self.deferred = deferred
        self.name = name

    def __get__(self, instance: object, owner: type) -> object:
        self.deferred.result.load()
        (real_base,) = self.deferred.bases()
        if real_base not in owner.__mro__:
            real_base = self.deferred.original
        for base in owner.__mro__[owner.__mro__.index(real_base) :]:
            if self.name in vars(base):
                member = vars(base)[self.name]
                if hasattr(type(member), "__get__"):
                    return member.__get__(instance, owner)
                return member
        raise AttributeError(self.name)


def _swapped(item: Any, old: object, new: object) -> Any:
    return new if item is old else item
