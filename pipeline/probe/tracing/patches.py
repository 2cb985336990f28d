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
        """Each record has `target` and `patch`; a baked one also has `status` and `definition`."""
        self._records = records
        self._targets: dict[str, list[str]] = {}
        for record in records:
            self._targets.setdefault(record["patch"], []).append(record["target"])
        self._patches: dict[_Key, str] = {}
        self._modules = 0

    def running_in(self, frame: FrameType, outer: str | None) -> str | None:
        """The patch to blame for a new frame. Its helpers count as its own; the original does not."""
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
            if record.get("status") == "inlined":
                homes = _written_at(record["definition"] or record["target"])
            else:
                homes = [_loaded(record["patch"])]
            for home in homes:
                self._patches.update((_key(code), record["patch"]) for code in _codes(home, set()))

    def _is_original(self, frame: FrameType, patch: str) -> bool:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        return any(
            target.startswith(f"{package}.") and target.endswith(f".{frame.f_code.co_name}")
            for target in self._targets.get(patch, ())
        )


def _key(code: CodeType) -> _Key:
    return code.co_filename, code.co_firstlineno, code.co_name


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _split(dotted: str) -> tuple[Any, list[str]]:
    """The innermost loaded module, and the names below it. Code that is not loaded cannot run."""
    parts = dotted.split(".")
    length = next((n for n in range(len(parts) - 1, 0, -1) if ".".join(parts[:n]) in sys.modules), 0)
    return sys.modules.get(".".join(parts[:length])), parts[length:]


def _loaded(dotted: str) -> Any:
    value, names = _split(dotted)
    for name in names:
        value = getattr(value, name, None)
    return value


def _written_at(dotted: str) -> list[Any]:
    """A definition's code, from its module's text: the name itself may now mean a wrapper."""
    module, names = _split(dotted)
    found = [_module_code(module)] if hasattr(getattr(module, "__loader__", None), "get_code") else []
    for name in names:
        found = [each for code in found for each in code.co_consts if getattr(each, "co_name", None) == name]
    return found


@functools.cache
def _module_code(module: Any) -> Any:
    return module.__loader__.get_code(module.__name__)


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
