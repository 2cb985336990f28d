"""The operators of the torch that holds the model."""

from __future__ import annotations

from ..formats.catalog import CatalogAnswer, CatalogRequest
from ..formats.codec import dump, restore
from ..ops import Catalog
from .protocol import StageContext


def operator_catalog(context: StageContext) -> Catalog:
    """List every operator after `variant.imports`. The stage must read that key and `variant.sources`."""
    request = CatalogRequest(imports=list(context.variant.imports))
    key = {"imports": request.imports, "sources": []}
    if request.imports:
        key["sources"] = list(context.variant.sources)
    stored = context.memo("operator-catalog", key, lambda: dump(context.ask(request)), always=True)
    answer = restore(CatalogAnswer, stored)
    return Catalog(answer.operators, answer.torch_version)
