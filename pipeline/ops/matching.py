"""Which operators of a catalog a spelling means."""

from __future__ import annotations

from fnmatch import fnmatchcase

from .catalog import Catalog, Operator
from .spelling import Spelling


def split(spelling: Spelling, catalog: Catalog) -> tuple[str, str, str | None]:
    """Namespace, base and overload. A name without a namespace is one of aten's."""
    parts = spelling.parts
    if not spelling.qualified and (namespace := _implied_namespace(parts, catalog)):
        parts = (namespace, *parts)
    return parts[0], parts[1], parts[2] if len(parts) == 3 else None


def _implied_namespace(parts: tuple[str, ...], catalog: Catalog) -> str | None:
    in_aten = bool(catalog.overloads(f"aten::{parts[0]}"))
    if len(parts) == 1:
        return "higher_order" if not in_aten and f"higher_order::{parts[0]}" in catalog else "aten"
    if any(fnmatchcase(namespace, parts[0]) for namespace in catalog.namespaces):
        return None
    # `addd.Tensor` is a misspelt operator, and `flash_attn.fwd` one of a missing extension.
    if in_aten or parts[1] in ("default", "Tensor", "Scalar", "out"):
        return "aten"
    return "aten" if any(fnmatchcase(base, parts[0]) for base in catalog.bases("aten")) else None


def match(spelling: Spelling, catalog: Catalog) -> list[Operator]:
    """The overloads meant; none if there is no such operator, or if it is one that no tensor reaches."""
    namespace, base, overload = split(spelling, catalog)
    if spelling.is_pattern:
        return _match_pattern(namespace, base, overload or "*", catalog)
    packet = f"{namespace}::{base}"
    if overload is None and spelling.signature is None:
        default = catalog.get(packet)
        if spelling.bare_is_default and default is not None and not is_decoy(default, catalog):
            return [default]
        return catalog.tensor_overloads(packet) or catalog.overloads(packet)
    found = catalog.get(packet if overload in (None, "default") else f"{packet}.{overload}")
    return [] if found is None or is_decoy(found, catalog) else [found]


def means_one_overload(spelling: Spelling, catalog: Catalog) -> bool:
    """False for a pattern or a packet, whatever number of overloads it has today."""
    namespace, base, overload = split(spelling, catalog)
    named = [each.name for each in match(spelling, catalog)] == [f"{namespace}::{base}"]
    return not spelling.is_pattern and (overload is not None or (spelling.bare_is_default and named))


def is_decoy(operator: Operator, catalog: Catalog) -> bool:
    """`aten.add.default` and its kind: TorchScript's own operator under the name of a tensor operator."""
    default = operator.kind == "torchscript" and operator.overload == "default"
    return default and bool(catalog.tensor_overloads(operator.packet))


def _match_pattern(namespace: str, base: str, overload: str, catalog: Catalog) -> list[Operator]:
    # Part by part, or else `aten.*t` would match every `.default`.
    return [
        operator
        for space in catalog.namespaces
        if fnmatchcase(space, namespace)
        for name in catalog.bases(space)
        if fnmatchcase(name, base)
        for operator in catalog.tensor_overloads(f"{space}::{name}")
        if fnmatchcase(operator.overload, overload)
    ]
