"""Tell a patch's code from the code that it patches, as a monkey patch and in baked source."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FrameType
from typing import Any

_Key = tuple[str, int, str]


class PatchFinder:
    def __init__(self, records: Sequence[Mapping[str, Any]] = ()) -> None:
        """Each record has `target`, `patch`, `kind` and, if it is baked, `status`."""
        self._records = records
        self._wrapped: dict[str, list[str]] = {}
        for record in records:
            if record["kind"] == "wrap":
                self._wrapped.setdefault(record["patch"], []).append(record["target"])
        self._patches: dict[_Key, str] = {}
        self._modules = 0

    def running_in(self, frame: FrameType, outer: str | None) -> str | None:
        """The patch to blame for a new frame. Its helpers count as its own; a wrapped original does not."""
        if not self._records:
            return None
        # Baked code imports a patch at its first call. Half-imported modules are not looked at.
        if len(sys.modules) != self._modules and not _is_importing(frame):
            self._find_code()
        if patch := self._patches.get(_key(frame.f_code)):
            return patch
        return None if outer is None or self._is_original(frame, outer) else outer

    def _find_code(self) -> None:
        self._modules = len(sys.modules)
        for record in self._records:
            home = record["target"] if record.get("status") == "inlined" else record["patch"]
            self._patches.update((_key(code), record["patch"]) for code in _codes(_loaded(home), set()))

    def _is_original(self, frame: FrameType, patch: str) -> bool:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        return any(
            target.startswith(f"{package}.") and target.rpartition(".")[2] in frame.f_code.co_name
            for target in self._wrapped.get(patch, ())
        )


def _key(code: CodeType) -> _Key:
    return code.co_filename, code.co_firstlineno, code.co_name


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _loaded(dotted: str) -> Any:
    """Nothing is imported for this: a patch that is not loaded cannot run."""
    parts = dotted.split(".")
    length = next((n for n in range(len(parts) - 1, 0, -1) if ".".join(parts[:n]) in sys.modules), 0)
    value: Any = sys.modules.get(".".join(parts[:length]))
    for name in parts[length:]:
        value = getattr(value, name, None)
    return value


def _codes(value: Any, seen: set[int]) -> Iterator[CodeType]:
    """The code of a function or a class, and of everything defined inside it."""
    if value is None or id(value) in seen:
        return
    seen.add(id(value))
    inner: list[Any]
    if isinstance(value, CodeType):
        yield value
        inner = [each for each in value.co_consts if isinstance(each, CodeType)]
    elif isinstance(value, type):
        inner = [each for each in vars(value).values() if not isinstance(each, type)]
    elif isinstance(value, functools.partial):
        inner = [value.func]
    elif isinstance(getattr(value, "__self__", None), type) and value.__name__ == "apply":
        inner = [value.__self__]
    else:
        # The first that exists: a decorator's own code is shared with everything else that it decorates.
        names = ("__wrapped__", "__func__", "fget", "__code__")
        inner = [getattr(value, name) for name in names if hasattr(value, name)][:1]
    for each in inner:
        yield from _codes(each, seen)
