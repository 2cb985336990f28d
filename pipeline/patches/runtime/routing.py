"""Patches, and the choice among them that the flags make at each call.

Users' pickles name `routing._rebuild`, so neither this module nor that function may be renamed.
"""

from __future__ import annotations

import copyreg
import pkgutil
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from .attributes import with_marks
from .flags import Test, as_attributes, make_test
from .import_state import running_modules
from .lazy_values import Action, Imported, LazyValue, already_loaded, is_compiling
from .members import MISSING, function_of, with_kind_of
from .proxies import make_proxy, shape_of
from .referents import bases_for, for_candidates, peek_through

Option = tuple[Test, LazyValue]


class RuntimePatch:
    """A patch as baked source names it. `code` and each of `imports` is `module:attribute`.

    `when` gets the flags, with those of `given` ahead of the others, and then what `imports` names.
    """

    def __init__(
        self,
        code: str,
        *,
        when: Callable[..., object] | None = None,
        imports: Sequence[str] = (),
        given: Mapping[str, object] | None = None,
        shape: str = "function",
    ) -> None:
        self.name = code
        self.code = Imported(code)
        self.when = None if when is None else make_test(when, imports, given or {})
        self.shape = shape


class Replace(RuntimePatch):
    """A replacement. `shape` says what it is before it is imported."""


class Wrap(RuntimePatch):
    """A function from the original to its wrapper. `shape` says what the wrapper is."""


class Undecided(LookupError):
    """The flags do not say which patches a site takes."""


def holds_under(name: str, test: Test, flags: object, flags_from: Imported | None) -> bool:
    """Return whether a condition of the site `name` holds under `flags` or, with `None`, at present."""
    try:
        if flags is None and flags_from is not None:
            flags = flags_from.get()()
        return bool(test(as_attributes(flags)))
    except Exception as error:
        raise Undecided(f"a condition of {name} cannot be decided: {error!r}") from error


def asking(
    name: str,
    when: Callable[..., object],
    imports: Sequence[str],
    given: Mapping[str, object],
    flags_from: str | None = None,
) -> Callable[[], bool]:
    """Return a function that says whether the condition of an edit holds at present."""
    test = make_test(when, imports, given)
    flags = None if flags_from is None else Imported(flags_from)

    def holds() -> bool:
        try:
            return bool(test(None if flags is None else as_attributes(flags.get()())))
        except Exception as error:
            if not running_modules():
                raise
            message = f"{name} is used during an import, without its conditional edits: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            return False

    return holds


class Router:
    """The referent of a routed name: the first option whose test holds, or else the default."""

    def __init__(
        self, name: str, options: Sequence[Option], default: object, flags_from: Imported | None
    ) -> None:
        self.name = name
        self.options = options
        self.default = already_loaded(default)
        self.flags_from = flags_from

    def resolve(self) -> LazyValue:
        """Return the option that the flags choose now, loaded."""
        try:
            chosen = self._choose()
        except Exception as error:
            # An import must not need the flags, whatever way their source has of saying "not yet".
            if not running_modules():
                raise
            message = f"{self.name} is used during an import, without its conditional patches: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            chosen = self.default
        chosen.load()
        if chosen.value is MISSING:
            raise AttributeError(f"{self.name} exists only while the condition of its patch holds")
        return chosen

    def peek(self) -> object:
        """Return the chosen value, or the default during an import and while the flags are not ready."""
        if not is_compiling() and running_modules():
            return self.default.get()
        try:
            chosen = self._choose()
        except Exception:  # noqa: BLE001 - looking at a function must not need the flags
            chosen = self.default
        return chosen.get()

    def under(self, flags: object) -> object:
        """Return the value that these flags choose."""
        for test, option in self.options:
            if holds_under(self.name, test, flags, self.flags_from):
                return option.get()
        return self.default.get()

    def hashed_as(self) -> object:
        """Return the real object that the name means now."""
        return peek_through(self.peek())

    def bases(self) -> tuple[type, ...]:
        """Return what a subclass that is defined now extends."""
        return bases_for(self.peek())

    def for_candidates(self, action: Action) -> None:
        """Call `action` with the default, and with each option as it is loaded."""
        candidates = [self.default, *(option for _, option in self.options)]
        for candidate in candidates:
            candidate.when_loaded(lambda value: for_candidates(value, action))

    def _choose(self) -> LazyValue:
        flags = None
        if self.flags_from is not None:
            self.flags_from.load()
            flags = as_attributes(self.flags_from.value())
        for holds, option in self.options:
            if holds(flags):
                return option
        return self.default


def compose(
    name: str,
    original: object,
    patches: Sequence[RuntimePatch],
    flags_from: Imported | None,
    class_body: Collection[str] | None,
) -> object:
    """Return what a name holds once it is patched: the replacement innermost, then each wrapper.

    A conditional patch is loaded when it is first chosen.
    """

    def route(options: list[Option], default: object, shapes: set[str]) -> object:
        if default is not MISSING:
            shapes = shapes | {shape_of(default)}
        return make_proxy(Router(name, options, default, flags_from), default, shapes)

    def replacing(code: object) -> object:
        return with_marks(with_kind_of(original, code), original, class_body)

    def wrapping(inner: object) -> Callable[[Any], object]:
        return lambda factory: with_marks(
            with_kind_of(inner, factory(function_of(inner))), original, class_body
        )

    value = original
    options: list[Option] = []
    shapes = set()
    for patch in patches:
        if isinstance(patch, Replace):
            replacement = LazyValue(replacing, patch.code)
            if patch.when is None:
                value = replacement.get()
            else:
                options.append((patch.when, replacement))
                shapes.add(patch.shape)
    if options:
        value = route(options, value, shapes)
    for patch in patches:
        if isinstance(patch, Wrap):
            wrapper = LazyValue(wrapping(value), patch.code)
            value = (
                wrapper.get() if patch.when is None else route([(patch.when, wrapper)], value, {patch.shape})
            )
    return value


def keep_picklable(original: type, where: str) -> None:
    """Let instances of a class pickle although its name means another. `where` still holds the class."""
    own_name = f"{original.__module__}:{original.__qualname__}"

    def reduce(instance: object) -> Any:
        reduced = instance.__reduce_ex__(2)
        if isinstance(reduced, str) or _means(own_name, original):
            return reduced
        make, arguments, *state = reduced
        # pickle finds a class by its name, so `...` takes the place of this one.
        parts = [... if part is original else part for part in (make, *arguments)]
        return (_rebuild, (where, *parts), *state)

    if original not in copyreg.dispatch_table:
        copyreg.pickle(original, reduce)


def _means(name: str, original: type) -> bool:
    try:
        return peek_through(pkgutil.resolve_name(name)) is original
    except (AttributeError, ImportError, ValueError):
        # A decorator may have made the class, under a name that leads nowhere.
        return False


def _rebuild(where: str, *parts: Any) -> object:
    make, *arguments = (pkgutil.resolve_name(where) if part is ... else part for part in parts)
    return make(*arguments)
