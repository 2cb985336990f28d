"""Resolve the operators that the variant names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ... import ops
from ...errors import InputError
from ...formats.catalog import ModelCatalogRequest
from ...ops.checkpoint_findings import SAVE_OPS_KEY
from ..catalog import operator_catalog
from ..model import ask_model
from ..protocol import StageContext


@dataclass
class DeclaredOperators:
    """The variant's lists of operators, with the catalog that they were resolved in."""

    catalog: ops.Catalog
    shipped: ops.Resolution
    """From `variant.ops`."""
    saved: ops.Resolution
    """From `variant.save_ops`."""

    @property
    def absent(self) -> list[ops.ListEntry]:
        """The optional entries of both lists that mean no operator here."""
        return [*self.shipped.absent, *self.saved.absent]


def resolve_declared(context: StageContext, save_ops: Sequence[str] = ()) -> DeclaredOperators:
    """Resolve `variant.ops` and a save list, with the bad names of both in one error."""
    optional = context.variant.optional_ops
    to_ship = ops.read_listing(context.variant.ops, context.project, key="variant.ops")
    to_save = ops.read_listing(save_ops, context.project, key=SAVE_OPS_KEY)
    catalog = _catalog_for([*to_ship.entries, *to_save.entries], context)
    shipped = ops.resolve_listing(to_ship, catalog, optional)
    saved = ops.resolve_listing(to_save, catalog, optional)
    problems = [*shipped.problems, *saved.problems, *ops.check_patterns(optional, "variant.optional_ops")]
    if problems:
        raise InputError(*problems)
    return DeclaredOperators(catalog, shipped, saved)


def _catalog_for(entries: list[ops.ListEntry], context: StageContext) -> ops.Catalog:
    if not entries:
        return ops.Catalog([], "")
    context.progress("listing torch's operators")
    catalog = operator_catalog(context)
    # Building the model costs a process, so it is done only for a name that it might register.
    if context.variant.model.is_given and any(ops.may_come_later(entry.text, catalog) for entry in entries):
        context.progress("listing the operators that the model registers")
        answer = ask_model(context, ModelCatalogRequest())
        return ops.Catalog(answer.operators, answer.torch_version)
    return catalog
