"""Watch a patching function run: the modules as they are imported, its calls and its assignments."""

from __future__ import annotations

import importlib
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..stubs import stub_name
from .snapshots import SnapshotSet, is_code
from .stores import StoreLog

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


@dataclass(frozen=True)
class RegistrationCall:
    """A call that was given a dotted name, written out, and some code: as `register("lib.f", g)` is."""

    target: str
    patch: object
    module: str
    """The module of the call."""


class PatcherObserver:
    """Takes a snapshot of each module as it is imported, and can note calls and assignments."""

    def __init__(self, packages: Sequence[str] | None, port: str, *, with_calls: bool = False) -> None:
        """`port` is the module of the patching function. `None` watches all but the standard library."""
        self.port = port
        self.snapshots = SnapshotSet(lambda module: self.is_watched(module) or self.is_port(module))
        self.imported: list[str] = []
        self.calls: dict[int, list[FactoryCall]] = {}
        """By the `id` of their result, innermost first."""
        self.registrations: list[RegistrationCall] = []
        self.through_stubs: dict[int, str] = {}
        """By its `id`: the stub that a function was passed to, other than as to its decorator."""
        self.stores = StoreLog(self.snapshots)
        self.on_import: list[str] = []
        """The places that had changed before the function was called."""
        self._importing: list[str] = []
        self._packages = packages
        self._with_calls = with_calls
        self._open: dict[FrameType, FactoryCall] = {}
        self._preloaded = dict(sys.modules)

    def is_watched(self, module: str) -> bool:
        """Say whether changes in a module are captured."""
        if self._packages is None:
            return not _is_standard(module)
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
            self._importing.append(spec.name)
            try:
                with self._noting_calls(self._with_calls and self._may_patch(spec)):
                    module: ModuleType = load(spec)
            finally:
                self._importing.pop()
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

    def _may_patch(self, spec: ModuleSpec) -> bool:
        """Say whether an import is worth following, which makes it several times slower."""
        if self.is_port(spec.name):
            return True
        if self.is_watched(spec.name) or _is_standard(spec.name):
            return False
        if not isinstance(spec.loader, SourceFileLoader):
            return False
        source = spec.loader.get_data(spec.loader.path)
        return any(package.partition(".")[0].encode() in source for package in self._packages or ())

    @contextmanager
    def _noting_calls(self, on: bool) -> Iterator[None]:
        before = sys.gettrace()
        sys.settrace(self._enter if on and self._with_calls else None)
        try:
            yield
        finally:
            sys.settrace(before)

    def _enter(self, frame: FrameType, event: str, argument: object) -> Callable[..., Any] | None:
        code = frame.f_code
        if code.co_filename.startswith(_IMPORT_SYSTEM):
            return None
        if code.co_flags & inspect.CO_OPTIMIZED:
            call = self._open[frame] = FactoryCall(code, frame.f_globals, dict(frame.f_locals))
            if frame.f_back and len(call.arguments) > 1:
                self._note_registration(call, frame.f_back)
        module = str(frame.f_globals.get("__name__"))
        can_patch = module == "unittest.mock" or not _is_standard(module)
        frame.f_trace_lines = can_patch and self.stores.may_store(code)
        return self._step

    def _step(self, frame: FrameType, event: str, result: object) -> Callable[..., Any]:
        self.stores.end_line(frame, self._importing[-1] if self._importing else None)
        if event == "line":
            self.stores.begin_line(frame)
        elif event == "return" and frame in self._open:
            call = self._open.pop(frame)
            if call.initialises:
                result = call.first_argument
            if callable(result) and not call.code.co_flags & inspect.CO_GENERATOR:
                call.result = result
                self.calls.setdefault(id(result), []).append(call)
                stub = stub_name(call.first_argument)
                if stub and isinstance(result, FunctionType) and not _is_decorating(frame.f_back, result):
                    self.through_stubs[id(result)] = stub
        return self._step

    def _note_registration(self, call: FactoryCall, caller: FrameType) -> None:
        given = [call.arguments.get(name) for name in call.code.co_varnames[: call.code.co_argcount]]
        for target, patch in itertools.pairwise(given):
            if type(target) is str and "." in target and is_code(patch) and not _passes_on(caller, target):
                module = str(caller.f_globals.get("__name__"))
                self.registrations.append(RegistrationCall(target, patch, module))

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


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def _is_decorating(caller: FrameType | None, function: FunctionType) -> bool:
    """Say whether a frame is at the head of a function's definition."""
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    if caller is None or caller.f_code.co_filename != code.co_filename:
        return False
    last_line = max(line or 0 for _, _, line in code.co_lines())
    return code.co_name != "<lambda>" and code.co_firstlineno <= caller.f_lineno <= last_line


def _passes_on(caller: FrameType, target: str) -> bool:
    """Say whether a function was itself given the target, as a manager's own functions are."""
    code = caller.f_code
    return any(caller.f_locals.get(name) is target for name in code.co_varnames[: code.co_argcount])
