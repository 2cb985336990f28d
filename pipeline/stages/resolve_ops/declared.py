"""The operators that the variant names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ... import ops
from ...errors import InputError
from ..catalog import operator_catalog
from ..model import probe_model
from ..protocol import StageContext


@dataclass
class Declared:
    catalog: ops.Catalog
    shipped: ops.Resolution
    """From `variant.ops`."""
    saved: ops.Resolution
    """From `variant.save_ops`."""


def resolve_declared(context: StageContext, save_ops: Sequence[str] = ()) -> Declared:
    """`variant.ops`, and a save list, with the bad names of both in one error."""
    variant = context.variant
    listings = (
        ops.read_listing(variant.ops, context.project, key="variant.ops"),
        ops.read_listing(save_ops, context.project, key="variant.save_ops"),
    )
    entries = [entry for listing in listings for entry in listing.entries]
    catalog = _catalog_for(entries, context)
    shipped, saved = (ops.resolve_listing(each, catalog, variant.optional_ops) for each in listings)
    patterns = ops.check_patterns(variant.optional_ops, "variant.optional_ops")
    if problems := [*shipped.problems, *saved.problems, *patterns]:
        raise InputError(*problems)
    return Declared(catalog, shipped, saved)


def _catalog_for(entries: list[ops.Entry], context: StageContext) -> ops.Catalog:
    """Building the model costs a process, so it is done only for a name that it might register."""
    if not entries:
        return ops.Catalog([], "")
    context.progress("listing torch's operators")
    catalog = operator_catalog(context)
    if context.variant.model.factory and any(ops.may_come_later(each.text, catalog) for each in entries):
        context.progress("listing the operators that the model registers")
        return ops.Catalog.from_json(probe_model(context, "catalog.with_model"))
    return catalog
