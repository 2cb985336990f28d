"""Give a new entry its ID, and its place in the file."""

from __future__ import annotations

import hashlib
from typing import Literal

from ..errors import KilnError
from .entries import Registry, Version

IdScheme = Literal["next", "name"]
_COUNT = 10_000


def insert_entry(registry: Registry, version: Version, scheme: IdScheme = "next") -> str:
    """Add an entry with one version, and return its ID."""
    gb_id = _free_id(registry, version["Gb_type"], scheme)
    order = list(registry)
    registry[gb_id] = [version]
    if scheme == "name":
        # Two branches that both append to the file would conflict, whatever their IDs.
        place = 0
        if lower_ids := [other for other in order if other < gb_id]:
            place = order.index(max(lower_ids)) + 1
        for later in order[place:]:
            registry[later] = registry.pop(later)
    return gb_id


def _free_id(registry: Registry, gb_type: str, scheme: IdScheme) -> str:
    if scheme == "name":
        start = int(hashlib.sha256(gb_type.encode("utf-8", "backslashreplace")).hexdigest(), 16)
    elif registry:
        start = int(max(registry).removeprefix("GB")) + 1
    else:
        start = 0
    for number in range(start, start + _COUNT):
        gb_id = f"GB{number % _COUNT:04d}"
        if gb_id not in registry:
            return gb_id
    raise KilnError(f"no ID is left for '{gb_type}': GB0000 to GB9999 are all taken")
