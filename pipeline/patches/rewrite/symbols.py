"""Which names the compiler takes for globals, and which for locals."""

from __future__ import annotations

import symtable
import warnings
from dataclasses import dataclass, field


@dataclass
class ScopeNames:
    """The names in a piece of source, by where they are bound and used."""

    top_bound: set[str] = field(default_factory=set)
    """What the top level binds."""
    top_used: set[str] = field(default_factory=set)
    """What the top level reads, including the defaults and annotations of its functions."""
    inner_globals: set[str] = field(default_factory=set)
    """The globals that its functions and classes use."""
    inner_locals: set[str] = field(default_factory=set)
    """All the other names of its functions and classes."""


def scope_names(text: str, label: str) -> ScopeNames:
    """Return the names of some source, as the compiler sorts them. Raises `SyntaxError`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = symtable.symtable(text, label, "exec")
    names = ScopeNames()
    for symbol in module.get_symbols():
        if symbol.is_local():
            names.top_bound.add(symbol.get_name())
        if symbol.is_referenced():
            names.top_used.add(symbol.get_name())
    scopes = module.get_children()
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            if symbol.is_global():
                names.inner_globals.add(symbol.get_name())
            else:
                names.inner_locals.add(symbol.get_name())
    return names
