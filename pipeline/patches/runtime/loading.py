"""Values that are made once, when first needed, and the state of imports in progress."""

from __future__ import annotations

import functools
import importlib
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from .members import function_of

finished: set[str] = set()
"""The modules that have run to their last line."""

_making = threading.RLock()


class Once:
    """`make(*inputs)`. After `load()`, `value` holds it and `function` holds what a call goes to."""

    def __init__(self, make: Callable[..., Any], *inputs: Imported) -> None:
        self.made = False
        self.value: Any = None
        self.function: Any = None
        self._waiting: list[Callable[[Any], None]] = []

        def load() -> None:
            if self.made:
                return
            # Imports stay outside the lock, since another thread may be inside one of them.
            arguments = [each.get() for each in inputs]
            with _making:
                if self.made:
                    return
                self.value = make(*arguments)
                self.function, self.made = function_of(self.value), True
            while self._waiting:
                self._waiting.pop(0)(self.value)

        self.load = _outside_graph(load)

    def get(self) -> Any:
        self.load()
        return self.value

    def then(self, action: Callable[[Any], None]) -> None:
        if self.made:
            action(self.value)
        else:
            self._waiting.append(action)


def ready(value: Any) -> Once:
    made = Once(lambda: value)
    made.load()
    return made


class Imported:
    """The object at `module:attribute`, imported when first needed."""

    def __init__(self, name: str) -> None:
        self.module, _, self.attribute = name.partition(":")
        self.value: Any = None

        def load() -> None:
            if self.value is None:
                self.value = self._import()

        self.load = _outside_graph(load)

    def get(self) -> Any:
        self.load()
        return self.value

    def _import(self) -> Any:
        try:
            return functools.reduce(
                getattr, filter(None, self.attribute.split(".")), importlib.import_module(self.module)
            )
        except AttributeError as error:
            if not in_progress(self.module):
                raise
            cycle = " -> ".join(reversed(running_modules()))
            message = (
                f"{self.module}.{self.attribute} is needed before it is defined, in the import cycle {cycle}"
            )
            raise ImportError(message) from error


def _outside_graph(function: Callable[[], None]) -> Callable[[], None]:
    """`torch.compiler.assume_constant_result`, without importing torch: tracing runs it and goes on."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def compiling() -> bool:
    compiler = sys.modules.get("torch.compiler")
    return hasattr(compiler, "is_compiling") and bool(compiler and compiler.is_compiling())


def in_progress(module: str) -> bool:
    spec = getattr(sys.modules.get(module), "__spec__", None)
    return getattr(spec, "_initializing", False) and module not in finished


def running_modules() -> list[str]:
    """The modules that this thread is importing, innermost first."""
    names = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "<module>" and in_progress(name := frame.f_globals.get("__name__", "")):
            names.append(name)
        frame = frame.f_back
    return names
