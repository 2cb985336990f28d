"""Read what a target is, as its module, class or table holds it."""

from __future__ import annotations

import sys
from typing import Any

from .members import MISSING
from .sites import MonkeySite


def note_original(site: MonkeySite) -> None:
    """Fill in a site's owner and original."""
    module, path, keys, _ = site.place
    site.owner = sys.modules[module]
    for name in path if keys else path[:-1]:
        site.owner = held_member(site.owner, name)
    for key in keys[:-1]:
        site.owner = _entry(site.owner, key)
    site.original = current_value(site)
    site.inherited = not keys and path[-1] not in getattr(site.owner, "__dict__", ())


def current_value(site: MonkeySite) -> object:
    """Give what the target is now."""
    if site.place.keys:
        return _entry(site.owner, site.place.keys[-1])
    return held_member(site.owner, site.place.path[-1])


def _entry(table: Any, key: object) -> object:
    """Read an entry as it is stored: a table may hand out something else, such as an instance of it."""
    if isinstance(table, dict) and dict.__contains__(table, key):
        return dict.__getitem__(table, key)
    try:
        return table[key]
    except LookupError:
        return MISSING


def held_member(owner: object, name: str) -> object:
    """Find a member as its class holds it, so that a static method or a property is seen to be one."""
    if not isinstance(owner, type):
        return getattr(owner, name, MISSING)
    for base in owner.__mro__:
        if name in vars(base):
            return vars(base)[name]
    return MISSING
