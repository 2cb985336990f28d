"""The names that baked code adds to a module. Each starts with `_kiln`, so `import *` does not pass it on."""

from __future__ import annotations


def alias_of(name: str) -> str:
    """Return the name that baked code gives to something that it imports."""
    return f"_kiln_{name.replace('.', '_')}"


def module_import(module: str) -> str:
    """Return the statement that imports a module under its alias."""
    return f"import {module} as {alias_of(module)}"
