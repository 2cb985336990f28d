"""The operators of the torch that holds the model."""

from __future__ import annotations

from ..ops import Catalog
from .protocol import StageContext


def operator_catalog(context: StageContext) -> Catalog:
    """Every operator after `variant.imports`. The stage must read that key and `variant.sources`."""
    imports = list(context.variant.imports)
    key = {"imports": imports, "sources": list(context.variant.sources) if imports else []}
    data = context.memo(
        "operator-catalog", key, lambda: context.probe("catalog.installed", {"imports": imports}), always=True
    )
    return Catalog.from_json(data)
