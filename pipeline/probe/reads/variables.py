"""Hear of each environment variable that Python code reads, under whatever name it has `os.environ`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from ...formats.environment import EVERY_VARIABLE, is_session_variable
from .callers import find_accessor, is_setting_itself_up
from .log import ReadLog


class VariableListener:
    """Adds to a log the variables that any code but torchkiln's own looks up."""

    def __init__(self, log: ReadLog) -> None:
        self._log = log
        self._scan: tuple[object, int] | None = None
        """The instruction that last went through all the names, and may now fetch each value."""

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

    def _on_lookup(self, name: str) -> None:
        accessor, frame = find_accessor()
        if frame is not None and (frame.f_code, frame.f_lasti) == self._scan:
            return
        if accessor == "project":
            self._log.add("variable", name)
        elif accessor == "library" and not is_session_variable(name):
            self._log.add("library variable", name)

    def _on_scan(self, _: str) -> None:
        accessor, frame = find_accessor()
        if frame is None:
            return
        self._scan = frame.f_code, frame.f_lasti
        if accessor == "project":
            self._log.add("variable", EVERY_VARIABLE)
        elif accessor == "library":
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if is_setting_itself_up(frame):
                # As tqdm and networkx do. Any other variable would have everything rebuilt.
                self._log.add("library variable", f"{package.upper()}_*")
            # Torch copies the environment only to hand it to a compiler or a worker.
            elif package != "torch":
                self._log.add("library variable", EVERY_VARIABLE)


def _heard_by(hear: Callable[[str], None], convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def converted(name: Any) -> Any:
        result = convert(name)
        hear(os.fsdecode(name))
        return result

    # Dynamo then calls it while it traces, and sees nothing of it but the result.
    converted._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return converted
