"""Declared and traced operators in one list, each with its origins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ... import ops
from .schema import ModeCalls, OperatorUse, Origin


def origin_of(entry: ops.Entry) -> Origin:
    return Origin(kind="file" if entry.file else "config", name=entry.place)


def declared_uses(resolution: ops.Resolution) -> dict[str, OperatorUse]:
    uses: dict[str, OperatorUse] = {}
    for match in resolution.matches:
        for each in match.operators:
            use = uses.setdefault(
                each.name, OperatorUse(name=each.name, root=True, schema=each.schema, kind=each.kind)
            )
            if (origin := origin_of(match.entry)) not in use.origins:
                use.origins.append(origin)
    return dict(sorted(uses.items()))


def merge_uses(resolution: ops.Resolution, traced: Iterable[Mapping[str, Any]]) -> list[OperatorUse]:
    uses = declared_uses(resolution)
    for row in traced:
        name = row["name"]
        kind = "higher_order" if name.startswith("higher_order::") else "dispatcher"
        use = uses.setdefault(name, OperatorUse(name=name, root=False, schema=row["schema"], kind=kind))
        use.calls = {mode: ModeCalls(**calls) for mode, calls in sorted(row["calls"].items())}
        use.modes = list(use.calls)
        use.count = sum(each.count for each in use.calls.values())
        use.root = use.root or any(each.as_root for each in use.calls.values())
        use.dtypes, use.inside = row["dtypes"], row["inside"]
        use.origins += [Origin(kind="patch", name=each) for each in row["patches"]]
        use.origins += [Origin(kind="module", name=each) for each in row["modules"]]
    return [uses[name] for name in sorted(uses)]
