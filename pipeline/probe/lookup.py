"""Import what a configuration names by dotted path."""

from __future__ import annotations

import difflib
import importlib
import pkgutil
import sys
import traceback
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from ..installation import extra_advice
from .failures import BadInput


def load(dotted: str, key: str) -> Any:
    """Import the module or attribute at `a.b.c` or `a.b:c`. An error in the user's module passes through."""
    first, *rest = parts = dotted.replace(":", ".").split(".")
    if not all(part.isidentifier() for part in parts):
        raise BadInput(f"{key}: '{dotted}' is not a dotted Python name, such as package.module.function")
    value: Any = _import(first)
    if value is None:
        if advice := extra_advice(first):
            raise BadInput(f"{key}: no module named '{first}'. {advice}")
        hint = _hint(first, (module.name for module in pkgutil.iter_modules()))
        raise BadInput(
            f"{key}: no module named '{first}'.{hint or ' Install it, or list its folder in `sources`.'}"
        )
    path = first
    for name in rest:
        if hasattr(value, name):
            value = getattr(value, name)
        elif hasattr(value, "__path__") and (module := _import(f"{value.__name__}.{name}")):
            value = module
        else:
            children = [child.name for child in pkgutil.iter_modules(getattr(value, "__path__", []))]
            raise BadInput(f"{key}: '{path}' has no '{name}'.{_hint(name, [*dir(value), *children])}")
        path += f".{name}"
    return value


def importing() -> bool:
    """Say whether this thread is in the middle of an import."""
    return any(frame.f_code.co_name == "_find_and_load" for frame, _ in traceback.walk_stack(sys._getframe()))


def _import(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        return None


def _hint(name: str, choices: Iterable[str]) -> str:
    matches = difflib.get_close_matches(name, sorted(choices), n=1, cutoff=0.7)
    return f" Did you mean '{matches[0]}'?" if matches else ""
