"""A back end's list, as the overloads of one torch."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..formats.backend import SupportedKernels
from .backend_layouts import KernelTerms
from .catalog import Catalog
from .lists import ListEntry
from .matcher import match_operators, split_name
from .names import parse_name


@dataclass
class BackendSupport:
    """What a back end has, and the entries of its list that mean nothing in this torch."""

    kernels: SupportedKernels = field(default_factory=SupportedKernels)
    unmatched: list[tuple[ListEntry, str | None]] = field(default_factory=list)
    """Each with the pattern under which the model may yet register it."""

    def unknown(self, matched: dict[str, list[str]]) -> list[ListEntry]:
        """List the entries that still mean nothing, given what the model has registered."""
        entries = [entry for entry, pattern in self.unmatched if not matched.get(pattern or "")]
        return [entry for entry in entries if not (entry.terms and entry.terms.is_custom)]


def resolve_support(entries: Iterable[ListEntry], catalog: Catalog) -> BackendSupport:
    """Find the overloads that each entry means. One that is built for other releases of torch has none."""
    support = BackendSupport()
    names: set[str] = set()
    own_backward: set[str] = set()
    patterns: set[str] = set()
    for entry in entries:
        terms = entry.terms or KernelTerms()
        if not terms.holds_for(catalog.torch_version):
            continue
        parsed = parse_name(entry.text)
        if parsed is None:
            support.unmatched.append((entry, None))
            continue
        found = {
            operator.name for operator in match_operators(parsed, catalog) if operator.kind == "dispatcher"
        }
        names |= found
        if terms.has_own_backward:
            own_backward |= found
        namespace, base, overload = split_name(parsed, catalog)
        pattern = None
        if namespace != "aten":
            pattern = ".".join(filter(None, (namespace, base, overload)))
            patterns.add(pattern)
        if not found:
            support.unmatched.append((entry, pattern))
    support.kernels = SupportedKernels(
        names=sorted(names), own_backward=sorted(own_backward), patterns=sorted(patterns)
    )
    return support
