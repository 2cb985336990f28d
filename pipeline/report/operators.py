"""One record for each operator of a run, joined from what its stages wrote."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .formats import Ops, Origin, Registry, Selected, Selection, Use, Verdict

ORIGIN_KINDS = ("patch", "config", "file", "selection", "module", "graph")
"""The more deliberate reasons first."""

# How a selection refers to `resolve_ops`, whose own origins say more.
_OWN_INPUTS = ("model", "variant.ops")


@dataclass
class Operator:
    name: str
    use: Use | None = None
    """What `resolve_ops` knows: the variant declares it, or the model calls it."""
    selected: Selected | None = None
    """Its own entry in the selection."""
    family: Selected | None = None
    """Another entry, which selects all the overloads of its name."""
    verdict: Verdict | None = None
    schema: str = ""
    is_missing: bool = False
    """Inductor has nothing for it, and that matters to this model."""

    @property
    def root(self) -> bool:
        return bool(self.use and self.use["root"]) or "root" in (self.flags or ())

    @property
    def modes(self) -> list[str]:
        return self.use["modes"] if self.use else []

    @property
    def flags(self) -> list[str] | None:
        """Those that are set in the selection; `None` if it is not selected."""
        entries = [each for each in (self.selected, self.family) if each]
        flags = {
            # As in torchgen, an overload's own entry decides before its family's.
            "root": any(each["is_root_operator"] for each in entries[:1]),
            "training": any(each["is_used_for_training"] for each in entries),
            "all overloads": any(each["include_all_overloads"] for each in entries),
        }
        return [flag for flag, is_set in flags.items() if is_set] if entries else None

    def origins(self) -> dict[str, list[str]]:
        """The names of those who need it, by kind."""
        found = _by_kind(self.use["origins"] if self.use else [])
        declared = {*found.get("config", ()), *found.get("file", ()), *(_OWN_INPUTS if self.use else ())}
        labels = self.selected["inputs"] if self.selected else []
        if self.family:
            labels = list(dict.fromkeys(labels + self.family["inputs"]))
        if others := [label for label in labels if label not in declared] if declared else labels:
            found["selection"] = others
        if not self.use and self.verdict and self.verdict["basis"] == "graph":
            found["graph"] = ["torch.compile"]
        return {kind: found[kind] for kind in (*ORIGIN_KINDS, *found) if kind in found}


def _by_kind(origins: Iterable[Origin]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for origin in origins:
        found.setdefault(origin["kind"], []).append(origin["name"])
    return found


def join_operators(
    ops: Ops | None, selection: Selection | None, registry: Registry | None
) -> dict[str, Operator]:
    """Sorted by name."""
    used = {each["name"]: each for each in ops["operators"]} if ops else {}
    selected = {each["name"]: each for each in selection["operators"]} if selection else {}
    classified = {each["name"]: each for each in registry["operators"]} if registry else {}
    missing = {name.removesuffix(".default") for name in registry["missing"]} if registry else set()
    joined = {}
    for name in sorted({*used, *selected, *classified}):
        use, row = used.get(name), classified.get(name)
        joined[name] = Operator(
            name,
            use,
            selected.get(name),
            family_of(name, selected),
            row["inductor"] if row else None,
            (use["schema"] if use else row and row["schema"]) or "",
            name.replace("::", ".") in missing,
        )
    return joined


def family_of(name: str, selected: dict[str, Selected]) -> Selected | None:
    packet, _, overload = name.partition(".")
    entry = selected.get(packet) if overload else None
    return entry if entry and entry["include_all_overloads"] else None
