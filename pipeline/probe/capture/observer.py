"""Watch a patching function run: the modules as they are imported, and the calls that make wrappers."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import CodeType, FrameType, ModuleType
from typing import Any

from .snapshots import SnapshotSet

_IMPORT_SYSTEM = ("<frozen ", __file__)


@dataclass
class FactoryCall:
    """A call that returned something callable, or that initialised a callable object."""

    code: CodeType
    globals: dict[str, object]
    arguments: dict[str, Any]
    """The parameters and the free variables, as they were when the call began."""
    result: object = None

    @property
    def initialises(self) -> bool:
        """Whether it is a call of some `__init__`."""
        return self.code.co_name == "__init__"

    @property
    def first_argument(self) -> object:
        """What a method was called on; `None` if the function has no positional parameter."""
        if not self.code.co_argcount:
            return None
        return self.arguments.get(self.code.co_varnames[0])


class PatcherObserver:
    """Takes a snapshot of each module as it is imported, and can note the calls that make callables."""

    def __init__(self, packages: Sequence[str] | None, port: str, *, with_calls: bool = False) -> None:
        """`port` is the module of the patching function. `None` watches all but the standard library."""
        self.port = port
        self.snapshots = SnapshotSet(lambda module: self.is_watched(module) or self.is_port(module))
        self.imported: list[str] = []
        self.calls: dict[int, list[FactoryCall]] = {}
        """By the `id` of their result, innermost first."""
        self.on_import: list[str] = []
        """The places that had changed before the function was called."""
        self._packages = packages
        self._with_calls = with_calls
        self._open: dict[FrameType, FactoryCall] = {}
        self._preloaded = dict(sys.modules)

    def is_watched(self, module: str) -> bool:
        """Say whether changes in a module are captured."""
        if self._packages is None:
            return module.partition(".")[0] not in sys.stdlib_module_names
        return any(module == package or module.startswith(f"{package}.") for package in self._packages)

    def is_port(self, module: str) -> bool:
        """Say whether a module is in the patching function's own top-level package."""
        return module.partition(".")[0] == self.port.partition(".")[0]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Observe what runs inside the block."""
        for name, module in self._preloaded.items():
            if not name.startswith(__name__.rsplit(".", 2)[0]):
                self.snapshots.add(name, module)
        # No public hook runs after a module has loaded, short of replacing every loader.
        machinery: Any = importlib.import_module("importlib._bootstrap")
        load = machinery._load_unlocked

        def load_and_note(spec: ModuleSpec) -> ModuleType:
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

    def _note(self, frame: FrameType, event: str, result: object) -> None:
        code = frame.f_code
        if event == "call":
            if code.co_flags & inspect.CO_OPTIMIZED and not code.co_filename.startswith(_IMPORT_SYSTEM):
                self._open[frame] = FactoryCall(code, frame.f_globals, dict(frame.f_locals))
        elif event == "return" and frame in self._open:
            call = self._open.pop(frame)
            if call.initialises:
                result = call.first_argument
            if callable(result) and not code.co_flags & inspect.CO_GENERATOR:
                call.result = result
                self.calls.setdefault(id(result), []).append(call)

    def note_early_changes(self) -> None:
        """Keep the places that have changed so far as `on_import`."""
        with self._noting_calls(False):
            self.on_import = [change.place for change in self.snapshots.changes()]

    def planted_modules(self) -> list[str]:
        """List the entries of `sys.modules` that no import made."""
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
            if by_hand:
                planted.append(f"sys.modules[{name!r}]")
        return planted
