"""One record for each operator of a run, joined from what its stages wrote."""

from __future__ import annotations

from dataclasses import dataclass

from ..formats.op_registry import InductorStatus, InductorVerdict, OpRegistryDocument
from ..formats.ops import OperatorUse, OpsDocument
from ..formats.selection import CheckedOperator, SelectionDocument
from .phrases import frame_place

ORIGIN_KINDS = ("patch", "config", "file", "selection", "module", "graph")
"""The more deliberate reasons first."""

COMPILED = (InductorStatus.LOWERED, InductorStatus.DECOMPOSED)
"""The statuses that need no advice."""

# How a selection refers to `resolve_ops`, whose own origins say more.
_OWN_INPUTS = ("model", "variant.ops")


@dataclass
class JoinedOperator:
    """All that a run's documents say of one operator."""

    name: str
    use: OperatorUse | None = None
    """What `resolve_ops` knows: the variant declares it, or the model calls it."""
    selected: CheckedOperator | None = None
    """Its own entry in the selection."""
    family: CheckedOperator | None = None
    """Another entry, which selects all the overloads of its name."""
    verdict: InductorVerdict | None = None
    schema: str = ""
    is_missing: bool = False
    """Inductor has nothing for it, and that matters to this model."""

    @property
    def root(self) -> bool:
        """Whether something asks for it directly, and not only from inside another operator."""
        return (self.use is not None and self.use.root) or "root" in (self.flags or ())

    @property
    def modes(self) -> list[str]:
        """The modes in which the model calls it."""
        return self.use.modes if self.use else []

    @property
    def flags(self) -> list[str] | None:
        """Those that are set in the selection; `None` if it is not selected."""
        entries = [entry for entry in (self.selected, self.family) if entry]
        if not entries:
            return None
        flags = []
        # As in torchgen, an overload's own entry decides before its family's.
        if entries[0].is_root_operator:
            flags.append("root")
        if any(entry.is_used_for_training for entry in entries):
            flags.append("training")
        if any(entry.include_all_overloads for entry in entries):
            flags.append("all overloads")
        return flags

    def origins(self) -> dict[str, list[str]]:
        """Name those who need it, by kind."""
        found: dict[str, list[str]] = {}
        declared = set()
        if self.use:
            for origin in self.use.origins:
                found.setdefault(origin.kind, []).append(origin.name)
            declared = {*found.get("config", ()), *found.get("file", ()), *_OWN_INPUTS}
        elif self.verdict and self.verdict.basis == "graph":
            found["graph"] = ["torch.compile"]
        if others := [label for label in self._selected_by() if label not in declared]:
            found["selection"] = others
        return {kind: found[kind] for kind in (*ORIGIN_KINDS, *found) if kind in found}

    def graph_places(self) -> list[str]:
        """List the user's lines that put it into the compiled graphs."""
        if self.verdict is None:
            return []
        return list(
            dict.fromkeys(frame_place(frame) for nodes in self.verdict.uses for frame in nodes.places)
        )

    def _selected_by(self) -> list[str]:
        labels = self.selected.inputs if self.selected else []
        if self.family:
            return list(dict.fromkeys(labels + self.family.inputs))
        return labels


def join_operators(
    ops: OpsDocument | None, selection: SelectionDocument | None, registry: OpRegistryDocument | None
) -> dict[str, JoinedOperator]:
    """Join the operators of three documents, sorted by name."""
    joined: dict[str, JoinedOperator] = {}

    def operator(name: str) -> JoinedOperator:
        return joined.setdefault(name, JoinedOperator(name))

    missing = set()
    if registry:
        missing = {name.removesuffix(".default") for name in registry.missing}
        for row in registry.operators:
            operator(row.name).verdict = row.inductor
            operator(row.name).schema = row.schema or ""
    if ops:
        for use in ops.operators:
            operator(use.name).use = use
            operator(use.name).schema = use.schema
    selected = selected_by_name(selection)
    for name, entry in selected.items():
        operator(name).selected = entry
    for name, found in joined.items():
        found.family = family_of(name, selected)
        found.is_missing = name.replace("::", ".") in missing
    return {name: joined[name] for name in sorted(joined)}


def selected_by_name(selection: SelectionDocument | None) -> dict[str, CheckedOperator]:
    """Index the entries of a selection, if there is one."""
    if selection is None:
        return {}
    return {entry.name: entry for entry in selection.operators}


def family_of(name: str, selected: dict[str, CheckedOperator]) -> CheckedOperator | None:
    """Find the entry that selects an overload along with all the others of its name."""
    packet, _, overload = name.partition(".")
    if overload and packet in selected and selected[packet].include_all_overloads:
        return selected[packet]
    return None
