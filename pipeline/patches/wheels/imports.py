"""Name the modules that a packed file imports."""

from __future__ import annotations

import ast
import re

from ...pysource.bindings import imported_module
from ...pysource.source import parse_quietly

_REFERENCE = re.compile(r"([A-Za-z_][\w.]*):[\w.]*")
"""How baked source names what it imports later: `module:attribute`."""


def imported_names(path: str, data: bytes) -> set[str]:
    """Give the dotted names that a file imports, at once or later. The last part may be no module."""
    try:
        nodes = list(ast.walk(parse_quietly(data)))
    except (SyntaxError, ValueError):
        # A tree may hold a template or a script for another Python. It is packed, and imports nothing.
        return set()
    package = ".".join(path.split("/")[:-1])
    is_baked = b"_kiln" in data
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and (module := imported_module(node, package)):
            names |= {f"{module}.{alias.name}" for alias in node.names}
        elif is_baked and isinstance(node, ast.Constant) and isinstance(node.value, str):
            found = _REFERENCE.fullmatch(node.value)
            if found:
                names.add(found[1])
    return names
