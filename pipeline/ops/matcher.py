"""Find the operators of a catalog that a name means."""

from __future__ import annotations

from fnmatch import fnmatchcase

from ..formats.catalog import Operator
from .catalog import Catalog
from .names import ParsedName

_COMMON_OVERLOADS = ("default", "Tensor", "Scalar", "out")


def split_name(name: ParsedName, catalog: Catalog) -> tuple[str, str, str | None]:
    """Give a name's namespace, base and overload. A name without a namespace is one of aten's."""
    parts = name.parts
    if not name.qualified and (namespace := _implied_namespace(parts, catalog)):
        parts = (namespace, *parts)
    if len(parts) == 3:
        return parts[0], parts[1], parts[2]
    return parts[0], parts[1], None


def _implied_namespace(parts: tuple[str, ...], catalog: Catalog) -> str | None:
    in_aten = bool(catalog.overloads(f"aten::{parts[0]}"))
    if len(parts) == 1:
        if not in_aten and f"higher_order::{parts[0]}" in catalog:
            return "higher_order"
        return "aten"
    if any(fnmatchcase(namespace, parts[0]) for namespace in catalog.namespaces):
        return None
    # `addd.Tensor` is a misspelt operator, and `flash_attn.fwd` one of a missing extension.
    if in_aten or parts[1] in _COMMON_OVERLOADS:
        return "aten"
    if any(fnmatchcase(base, parts[0]) for base in catalog.bases("aten")):
        return "aten"
    return None


def match_operators(name: ParsedName, catalog: Catalog) -> list[Operator]:
    """List the overloads meant: none if there is no such operator, or if no tensor reaches it."""
    namespace, base, overload = split_name(name, catalog)
    if name.is_pattern:
        return _match_pattern(namespace, base, overload or "*", catalog)
    packet = f"{namespace}::{base}"
    if overload is None and name.signature is None:
        if name.bare_is_default and (default := _match_exactly(packet, catalog)):
            return default
        return catalog.tensor_overloads(packet) or catalog.overloads(packet)
    if overload in (None, "default"):
        return _match_exactly(packet, catalog)
    return _match_exactly(f"{packet}.{overload}", catalog)


def means_one_overload(name: ParsedName, catalog: Catalog) -> bool:
    """Say whether a name is neither a pattern nor a packet, whatever number of overloads those have today."""
    if name.is_pattern:
        return False
    namespace, base, overload = split_name(name, catalog)
    if overload is not None:
        return True
    matched = [operator.name for operator in match_operators(name, catalog)]
    return name.bare_is_default and matched == [f"{namespace}::{base}"]


def is_scripted_default(operator: Operator, catalog: Catalog) -> bool:
    """Say whether TorchScript's own operator bears a tensor operator's name, as `aten.add.default` does."""
    if operator.kind != "torchscript" or operator.overload != "default":
        return False
    return bool(catalog.tensor_overloads(operator.packet))


def _match_exactly(name: str, catalog: Catalog) -> list[Operator]:
    operator = catalog.get(name)
    if operator is None or is_scripted_default(operator, catalog):
        return []
    return [operator]


def _match_pattern(namespace: str, base: str, overload: str, catalog: Catalog) -> list[Operator]:
    # Part by part, or else `aten.*t` would match every `.default`.
    packets = []
    for space in catalog.namespaces:
        if fnmatchcase(space, namespace):
            packets += [f"{space}::{name}" for name in catalog.bases(space) if fnmatchcase(name, base)]
    operators = [operator for packet in packets for operator in catalog.tensor_overloads(packet)]
    return [operator for operator in operators if fnmatchcase(operator.overload, overload)]
