"""The names that baked code adds to a module. Each starts with `_kiln`, so `import *` does not pass it on."""

from __future__ import annotations

from ..planner.plan import PatchSite


def alias_of(name: str) -> str:
    """Return the name that baked code gives to something that it imports."""
    return f"_kiln_{name.replace('.', '_')}"


def module_import(module: str) -> str:
    """Return the statement that imports a module under its alias."""
    return f"import {module} as {alias_of(module)}"


def original_name(site: PatchSite) -> str:
    """Return the global that keeps a site's original. The run-time support looks for the same name."""
    return "_kiln_original_" + "__".join(site.target.path)
