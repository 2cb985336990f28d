"""Tell a patch's code from the code that it patches, as a monkey patch and in baked source."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType, ModuleType

from ...formats.model import ModelSpec
from ...formats.trace import PatchLocation

_CodeKey = tuple[str, int, str]
"""A file, a first line and a name, which stay the same when a module's text is compiled again."""


def patch_locations(spec: ModelSpec, baked: list[PatchLocation]) -> list[PatchLocation]:
    """List the patches of the overlay, or else the model's monkey patches."""
    if baked or spec.patches is None:
        return baked
    return [
        PatchLocation(target=patch.target, patch=patch.patch, copied_to=patch.target if patch.edits else None)
        for patch in spec.patches.patches
    ]


class PatchFinder:
    """Finds the patch, if any, that a running frame belongs to."""

    def __init__(self, locations: Sequence[PatchLocation] = ()) -> None:
        self._locations = locations
        self._targets: dict[str, list[str]] = {}
        for location in locations:
            self._targets.setdefault(location.patch, []).append(location.target)
        self._patches: dict[_CodeKey, str] = {}
        self._module_count = 0

    def running_in(self, frame: FrameType, outer: str | None) -> str | None:
        """Name the patch to blame for a new frame. Its helpers count as its own; the original does not."""
        if not self._locations:
            return None
        # Baked code imports a patch at its first call. Half-imported modules are not looked at.
        if len(sys.modules) != self._module_count and not _is_importing(frame):
            self._find_code()
        if patch := self._patches.get(_key(frame.f_code)):
            return patch
        if outer is None or self._is_original(frame, outer):
            return None
        return outer

    def _find_code(self) -> None:
        self._module_count = len(sys.modules)
        for location in self._locations:
            homes: Sequence[object]
            if location.copied_to is None:
                homes = [_loaded(location.patch)]
            else:
                homes = _written_at(location.copied_to)
            for home in homes:
                for code in _codes(home, set()):
                    self._patches[_key(code)] = location.patch

    def _is_original(self, frame: FrameType, patch: str) -> bool:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        return any(
            target.startswith(f"{package}.") and target.endswith(f".{frame.f_code.co_name}")
            for target in self._targets.get(patch, ())
        )


def _key(code: CodeType) -> _CodeKey:
    return code.co_filename, code.co_firstlineno, code.co_name


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _split(dotted: str) -> tuple[ModuleType | None, list[str]]:
    """Find the innermost loaded module, and the names below it. Code that is not loaded cannot run."""
    parts = dotted.split(".")
    for length in range(len(parts) - 1, 0, -1):
        name = ".".join(parts[:length])
        if name in sys.modules:
            return sys.modules[name], parts[length:]
    return None, parts


def _loaded(dotted: str) -> object:
    value: object
    value, names = _split(dotted)
    for name in names:
        value = getattr(value, name, None)
    return value


def _written_at(dotted: str) -> list[CodeType]:
    """Find a definition's code in its module's text: the name itself may now mean a wrapper."""
    module, names = _split(dotted)
    module_code = _module_code(module)
    if module_code is None:
        return []
    found = [module_code]
    for name in names:
        found = [inner for code in found for inner in _nested_code(code) if inner.co_name == name]
    return found


@functools.cache
def _module_code(module: ModuleType | None) -> CodeType | None:
    get_code = getattr(getattr(module, "__loader__", None), "get_code", None)
    if module is None or get_code is None:
        return None
    code: CodeType | None = get_code(module.__name__)
    return code


def _nested_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _codes(value: object, seen: set[int]) -> Iterator[CodeType]:
    """Give the code of a function or a class, and of everything defined inside it."""
    if value is None or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, CodeType):
        yield value
    for part in _parts(value):
        yield from _codes(part, seen)


def _parts(value: object) -> Sequence[object]:
    """List what leads from a value to its code."""
    if isinstance(value, CodeType):
        return _nested_code(value)
    if isinstance(value, type):
        return [member for member in vars(value).values() if not isinstance(member, type)]
    if isinstance(value, functools.partial):
        return [value.func]
    # The `apply` of an autograd function stands for its class.
    owner = getattr(value, "__self__", None)
    if isinstance(owner, type) and getattr(value, "__name__", None) == "apply":
        return [owner]
    # The first that exists: a decorator's own code is shared with everything else that it decorates.
    for name in ("__wrapped__", "__func__", "fget", "__code__"):
        if hasattr(value, name):
            return [getattr(value, name)]
    return []
