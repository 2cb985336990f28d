"""Inputs that Python raises no audit event for, found in a module's text.

Wrapping `os.environ` or `os.stat` would see more, but would change what `torch.compile` traces.
A name too many only costs a rebuild when that variable or file changes.
"""

from __future__ import annotations

import re

_LOOKUP = rb"(?:environ(?:\.(?:get|setdefault|pop)\(|\[)|getenv\()\s*"
_VARIABLE = re.compile(_LOOKUP + rb"""["'](\w+)["']|["'](\w+)["']\s+(?:not )?in\s+(?:os\.)?environ""")
_INDIRECT_LOOKUP = re.compile(_LOOKUP + rb"\w|\w\s+in\s+(?:os\.)?environ")
_CAPITALS = re.compile(rb"""["']([A-Z][A-Z0-9_]+)["']""")
_EXISTENCE_TEST = re.compile(rb"(?:exists|is_?file|is_?dir)\(")
_PATH = re.compile(rb"""(?:exists|isfile|isdir|Path)\(\s*["']([\w./-]+)["']|["']([\w-]*[./][\w./-]*\w)["']""")


def variables(source: bytes) -> set[str]:
    """Find the variables that it looks up. If it does so by a name, any text in capitals may be one."""
    names = {first or second for first, second in _VARIABLE.findall(source)}
    if _INDIRECT_LOOKUP.search(source):
        names.update(_CAPITALS.findall(source))
    return {name.decode() for name in names}


def tested_paths(source: bytes) -> set[str]:
    """Find each text in it that looks like a path, if it asks whether any file exists."""
    if not _EXISTENCE_TEST.search(source):
        return set()
    return {(first or second).decode() for first, second in _PATH.findall(source)}
