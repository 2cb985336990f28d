"""Put the operators of a variant, of its selection and of its compiled graphs in one registry."""

from __future__ import annotations

from collections.abc import Iterable

from ..formats.catalog import dotted_name
from ..formats.compile_jobs import Classification
from ..formats.op_registry import InductorVerdict, OpRegistryDocument, RegisteredFlags, RegisteredOperator
from ..formats.ops import OperatorUse, Origin
from ..formats.selection import SelectedOperator
from ..ops.uses import is_declared
from .operators import judge
from .portable import Portable


class VariantOperators:
    """The operators that a variant declares or calls, and those that its selective build holds."""

    def __init__(
        self, used: Iterable[OperatorUse], selected: Iterable[SelectedOperator], *, selects_all: bool
    ) -> None:
        self.used = {use.name: use for use in used}
        self.selected = {operator.name: operator for operator in selected}
        self.selects_all = selects_all

    def names(self) -> dict[str, bool]:
        """Give each name, with whether it stands for all its overloads."""
        names = dict.fromkeys(self.used, False)
        for name, operator in self.selected.items():
            names[name] = operator.include_all_overloads
        return names

    def selection_of(self, name: str) -> SelectedOperator | None:
        """Find the entry that selects an overload: its own, or one for all overloads of its packet."""
        if name in self.selected:
            return self.selected[name]
        packet = self.selected.get(name.partition(".")[0])
        if packet is not None and packet.include_all_overloads:
            return packet
        return None


def op_registry_document(
    operators: VariantOperators, classification: Classification | None, portable: Portable
) -> OpRegistryDocument:
    """Make `op_registry.json`. Without a classification, it lists the operators with no verdicts."""
    declared = {name for name, use in operators.used.items() if is_declared(use)}
    verdicts: dict[str, InductorVerdict] = {}
    schemas: dict[str, str] = {}
    if classification is None:
        names = sorted(operators.names())
    else:
        eager_only = operators.used.keys() - declared
        verdicts = judge(classification.nodes, classification.names, portable, eager_only=eager_only)
        schemas = {name: classified.schema for name, classified in classification.names.items()}
        schemas |= {node.name: node.schema for node in classification.nodes}
        names = sorted(verdicts)
    # An operator that only a kernel or another model calls never reaches this model's Inductor.
    missing = [
        dotted_name(name)
        for name, verdict in sorted(verdicts.items())
        if verdict.status.is_missing and (verdict.basis == "graph" or name in declared)
    ]
    return OpRegistryDocument(
        include_all_operators=operators.selects_all,
        missing=missing,
        operators=[_register(name, schemas.get(name), verdicts.get(name), operators) for name in names],
    )


def _register(
    name: str, schema: str | None, verdict: InductorVerdict | None, operators: VariantOperators
) -> RegisteredOperator:
    selected = operators.selection_of(name)
    origins = []
    if use := operators.used.get(name):
        origins += use.origins
        schema = schema or use.schema
    else:
        if selected is not None:
            origins += [Origin(kind="selection", name=label) for label in selected.inputs]
        if verdict is not None and verdict.basis == "graph":
            origins.append(Origin(kind="graph", name="torch.compile"))
    flags = None
    if selected is not None:
        flags = RegisteredFlags(
            is_root_operator=selected.is_root_operator,
            is_used_for_training=selected.is_used_for_training,
            include_all_overloads=selected.include_all_overloads,
        )
    return RegisteredOperator(
        name=name, schema=schema or None, origins=origins, selection=flags, inductor=verdict
    )
