"""Put declared and traced operators in one list, each with its origins."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from ..formats.ops import OperatorUse, Origin
from .resolution import Resolution


def declared_uses(resolution: Resolution) -> list[OperatorUse]:
    """List the operators that resolved, sorted by name, each with the entries that name it."""
    uses: dict[str, OperatorUse] = {}
    for match in resolution.matches:
        origin = Origin(kind="file" if match.entry.file else "config", name=match.entry.place)
        for operator in match.operators:
            name = operator.name
            if name not in uses:
                uses[name] = OperatorUse(name=name, root=True, schema=operator.schema, kind=operator.kind)
            if origin not in uses[name].origins:
                uses[name].origins.append(origin)
    return [uses[name] for name in sorted(uses)]


def merge_uses(declared: Iterable[OperatorUse], traced: Iterable[OperatorUse]) -> list[OperatorUse]:
    """List the operators of both kinds, sorted by name. One that is both is a root, with all its origins."""
    uses = {use.name: use for use in traced}
    for use in declared:
        if called := uses.get(use.name):
            use = dataclasses.replace(
                called, root=True, origins=[*use.origins, *called.origins], schema=use.schema, kind=use.kind
            )
        uses[use.name] = use
    return [uses[name] for name in sorted(uses)]


def is_declared(use: OperatorUse) -> bool:
    """Say whether the user asked for an operator, whether or not the model calls it."""
    return any(origin.kind in ("config", "file") for origin in use.origins)
