"""Watch a patching function run: the modules as they are imported, and the calls that make wrappers."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FrameType, ModuleType
from typing import Any

from .snapshots import Snapshots

_IMPORT_SYSTEM = ("<frozen ", __file__)


@dataclass
class Call:
    """A call that returned something callable, or that initialised a callable object."""

    code: CodeType
    globals: dict[str, Any]
    arguments: dict[str, Any]
    """The parameters and the free variables, as they were when the call began."""
    result: Any = None


class Watch:
    def __init__(self, packages: Sequence[str] | None, port: str, *, with_calls: bool = False) -> None:
        """`port` is the module of the patching function. `None` watches all but the standard library."""
        self.packages, self.port, self._with_calls = packages, port, with_calls
        self.snapshots = Snapshots(lambda module: self.is_watched(module) or self.is_port(module))
        self.imported: list[str] = []
        self.calls: dict[int, list[Call]] = {}
        """By the `id` of their result, innermost first."""
        self.on_import: list[str] = []
        """The places that had changed before the function was called."""
        self._open: dict[FrameType, Call] = {}
        self._preloaded = dict(sys.modules)

    def is_watched(self, module: str) -> bool:
        if self.packages is None:
            return module.partition(".")[0] not in sys.stdlib_module_names
        return any(module == each or module.startswith(f"{each}.") for each in self.packages)

    def is_port(self, module: str) -> bool:
        return module.partition(".")[0] == self.port.partition(".")[0]

    @contextmanager
    def running(self) -> Iterator[None]:
        for name, module in self._preloaded.items():
            if not name.startswith(__name__.rsplit(".", 2)[0]):
                self.snapshots.add(name, module)
        # No public hook runs after a module has loaded, short of replacing every loader.
        machinery: Any = importlib.import_module("importlib._bootstrap")
        load = machinery._load_unlocked

        def load_and_note(spec: Any) -> ModuleType:
            library = self.is_watched(spec.name) or spec.name.partition(".")[0] in sys.stdlib_module_names
            with self._noting_calls(self.is_port(spec.name) or not library):
                module: ModuleType = load(spec)
            with self._noting_calls(False):
                self.imported.append(spec.name)
                self.snapshots.add(spec.name, module)
            return module

        machinery._load_unlocked = load_and_note
        try:
            with self._noting_calls(True):
                yield
        finally:
            machinery._load_unlocked = load

    @contextmanager
    def _noting_calls(self, on: bool) -> Iterator[None]:
        before = sys.getprofile()
        sys.setprofile(self._note if on and self._with_calls else None)
        try:
            yield
        finally:
            sys.setprofile(before)

    def _note(self, frame: FrameType, event: str, result: Any) -> None:
        code = frame.f_code
        if event == "call":
            if code.co_flags & inspect.CO_OPTIMIZED and not code.co_filename.startswith(_IMPORT_SYSTEM):
                self._open[frame] = Call(code, frame.f_globals, dict(frame.f_locals))
        elif event == "return" and (call := self._open.pop(frame, None)):
            if code.co_name == "__init__" and code.co_argcount:
                result = call.arguments.get(code.co_varnames[0])
            if callable(result) and not code.co_flags & inspect.CO_GENERATOR:
                call.result = result
                self.calls.setdefault(id(result), []).append(call)

    def note_early_changes(self) -> None:
        with self._noting_calls(False):
            self.on_import = [each.place for each in self.snapshots.changes()]

    def planted_modules(self) -> list[str]:
        """The entries of `sys.modules` that no import made."""
        known = {*self._preloaded, *self.imported}
        planted = []
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            if name in self.snapshots.modules:
                by_hand = module is not self.snapshots.modules[name].holder and self.is_watched(name)
            else:
                # Compiled packages enter helpers of their own, such as Cython's.
                foreign = top not in known and not top.startswith(("_", "cython"))
                by_hand = name not in known and (foreign or self.is_watched(name))
            planted += [f"sys.modules[{name!r}]"] if by_hand else []
        return planted
