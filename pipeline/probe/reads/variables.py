"""Hear of each environment variable that Python code reads, under whatever name it has `os.environ`."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from ...formats.environment import EVERY_VARIABLE, is_session_variable
from .callers import find_accessor, is_setting_itself_up
from .log import ReadLog

_SCAN_FOR_THEMSELVES = ("urllib.request", "subprocess")
_MOST_REMEMBERED = 100_000


class VariableListener:
    """Adds to a log the variables that any code but torchkiln's own looks up."""

    def __init__(self, log: ReadLog) -> None:
        self._log = log
        self._scanned: dict[int, object] = {}
        """The very objects that a scan gave as names. Looking one of those up is part of the scan."""

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Listen for as long as the block lasts. Each lookup converts its name, and each scan all names."""
        mappings: tuple[Any, ...] = (os.environ, os.environb)
        originals = [(mapping.encodekey, mapping.decodekey) for mapping in mappings]
        for mapping in mappings:
            mapping.encodekey = _heard_by(self._on_lookup, mapping.encodekey)
            mapping.decodekey = _heard_by(self._on_scan, mapping.decodekey)
        try:
            yield
        finally:
            for mapping, (encode, decode) in zip(mappings, originals, strict=True):
                mapping.encodekey, mapping.decodekey = encode, decode

    def _on_lookup(self, given: str | bytes, _: object) -> None:
        if id(given) in self._scanned:
            return
        name = os.fsdecode(given)
        accessor, _ = find_accessor()
        if accessor == "project":
            self._log.add("variable", name)
        elif accessor == "library" and not is_session_variable(name):
            self._log.add("library variable", name)

    def _on_scan(self, _: object, name: str | bytes) -> None:
        if len(self._scanned) > _MOST_REMEMBERED:
            self._scanned.clear()
        self._scanned[id(name)] = name
        accessor, frame = find_accessor()
        if frame is None or accessor not in ("project", "library"):
            return
        between = _frames_below(frame)
        if any(inner.f_globals.get("__name__") in _SCAN_FOR_THEMSELVES for inner in between):
            return
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if accessor == "project":
            self._log.add("variable", EVERY_VARIABLE)
        elif "startswith" in frame.f_code.co_names or is_setting_itself_up(frame):
            # It picks out its own, as tqdm and accelerate do. Counting all would rebuild in each shell.
            self._log.add("library variable", f"{package.upper()}_*")
        elif package != "torch" and between[-1].f_code.co_name not in ("copy", "clear"):
            # Those hand the environment to a child, or put it back later.
            self._log.add("library variable", EVERY_VARIABLE)


def _frames_below(accessor: FrameType) -> list[FrameType]:
    """List the frames that a frame has called on the way here, innermost first."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return list(itertools.takewhile(lambda frame: frame is not accessor, frames))


def _heard_by(hear: Callable[[Any, Any], None], convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def converted(name: Any) -> Any:
        result = convert(name)
        hear(name, result)
        return result

    # Dynamo then calls it while it traces, and sees nothing of it but the result.
    converted._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return converted
