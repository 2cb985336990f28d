"""Find what a manifest's target names in the running process, with no help from its source."""

from __future__ import annotations

import ast
import importlib
import sys
from types import ModuleType
from typing import NamedTuple

from .lookup import load


class TargetPath(NamedTuple):
    """A target, from the innermost module that it spells."""

    module: ModuleType
    attributes: tuple[str, ...]
    keys: tuple[object, ...]
    """The subscripts of a table entry, outermost first."""


def target_path(target: str) -> TargetPath:
    """Import the module of a target such as `lib.core.K.f` or `lib.acts.TABLE['silu']`."""
    keys: tuple[object, ...] = ()
    if "[" in target:
        node = ast.parse(target, mode="eval").body
        while isinstance(node, ast.Subscript):
            keys = (ast.literal_eval(node.slice), *keys)
            node = node.value
        target = ast.unparse(node)
    return TargetPath(*split_module(target), keys)


def split_module(dotted: str) -> tuple[ModuleType, tuple[str, ...]]:
    """Import the longest leading part that is a module, and return it with the names after it."""
    first, *rest = dotted.split(".")
    module = load(first, dotted)
    while len(rest) > 1 and hasattr(module, "__path__"):
        child = f"{module.__name__}.{rest[0]}"
        try:
            module = importlib.import_module(child)
        except ModuleNotFoundError as error:
            if error.name != child:
                raise
            break
        rest.pop(0)
    while len(rest) > 1 and issubclass(type(getattr(module, rest[0], None)), ModuleType):
        module = getattr(module, rest.pop(0))
    return module, tuple(rest)


def is_loaded(target: str) -> bool:
    """Say whether a target can be found without importing anything."""
    *outer, _ = target.partition("[")[0].split(".")
    for length in range(len(outer), 0, -1):
        module = sys.modules.get(".".join(outer[:length]))
        if module is not None:
            return length == len(outer) or outer[length] in getattr(module, "__dict__", ())
    return False
