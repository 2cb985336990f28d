"""Values that are made or imported once, when they are first needed."""

from __future__ import annotations

import functools
import importlib
import sys
import threading
from collections.abc import Callable
from typing import Any

from .import_state import in_progress, running_modules
from .members import function_of

Action = Callable[[Any], None]

_lock = threading.RLock()


class LazyValue:
    """The result of `make(*inputs)`, computed once.

    After `load()`, `value` holds it and `function` holds what a call of it goes to.
    """

    def __init__(self, make: Callable[..., object], *inputs: Imported) -> None:
        self.loaded = False
        self.value: Any = None
        self.function: Any = None
        self._callbacks: list[Action] = []

        def load() -> None:
            if self.loaded:
                return
            # Imports stay outside the lock, since another thread may be inside one of them.
            arguments = [imported.get() for imported in inputs]
            with _lock:
                if self.loaded:
                    return
                self.value = make(*arguments)
                self.function = function_of(self.value)
                self.loaded = True
            while self._callbacks:
                callback = self._callbacks.pop(0)
                callback(self.value)

        self.load = outside_graph(load)

    def get(self) -> Any:
        """Return the value, making it first if need be."""
        self.load()
        return self.value

    def when_loaded(self, action: Action) -> None:
        """Call `action` with the value: now if it exists, or else as soon as it is made."""
        if self.loaded:
            action(self.value)
        else:
            self._callbacks.append(action)


def already_loaded(value: object) -> LazyValue:
    """Return a `LazyValue` for a value that exists."""
    lazy = LazyValue(lambda: value)
    lazy.load()
    return lazy


class Imported:
    """The object at `module:attribute`, imported when it is first needed."""

    def __init__(self, name: str) -> None:
        self.module, _, self.attribute = name.partition(":")
        self.value: Any = None

        def load() -> None:
            if self.value is None:
                self.value = self._import()

        self.load = outside_graph(load)

    def get(self) -> Any:
        """Return the object, importing it first if need be."""
        self.load()
        return self.value

    def _import(self) -> object:
        path = filter(None, self.attribute.split("."))
        try:
            return functools.reduce(getattr, path, importlib.import_module(self.module))
        except AttributeError as error:
            if not in_progress(self.module):
                raise
            cycle = " -> ".join(reversed(running_modules()))
            raise ImportError(
                f"{self.module}.{self.attribute} is needed before it is defined, in the import cycle {cycle}"
            ) from error


def is_compiling() -> bool:
    """Return whether `torch.compile` is tracing, without importing torch."""
    compiler = sys.modules.get("torch.compiler")
    if compiler is None or not hasattr(compiler, "is_compiling"):
        return False
    return bool(compiler.is_compiling())


def outside_graph(function: Callable[[], None]) -> Callable[[], None]:
    """Do what `torch.compiler.assume_constant_result` does, without torch: a trace runs it and goes on."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function
