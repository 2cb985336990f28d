"""Which names the compiler takes for globals, and which for locals."""

from __future__ import annotations

import symtable
import warnings
from dataclasses import dataclass, field


@dataclass
class ScopeNames:
    """The names in the functions and classes of a piece of source."""

    inner_globals: set[str] = field(default_factory=set)
    """The globals that they use."""
    inner_locals: set[str] = field(default_factory=set)
    """All their other names."""


def scope_names(text: str, label: str) -> ScopeNames:
    """Return the names of some source, as the compiler sorts them. Raises `SyntaxError`."""
    names = ScopeNames()
    module = _table(text, label)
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


def unbound_globals(text: str, label: str) -> set[str]:
    """Return the globals that a module uses and its top level does not bind. Raises `SyntaxError`."""
    module = _table(text, label)
    used: set[str] = set()
    scopes = module.get_children()
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        if isinstance(scope, symtable.Function):
            used.update(scope.get_globals())
        else:
            used.update(symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global())
    symbols = module.get_symbols()
    used.update(symbol.get_name() for symbol in symbols if symbol.is_referenced())
    return used - {symbol.get_name() for symbol in symbols if symbol.is_local()}


def _table(text: str, label: str) -> symtable.SymbolTable:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return symtable.symtable(text, label, "exec")
