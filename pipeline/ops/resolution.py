"""Entries to operators, with every bad name reported at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import Problem
from ..formats.catalog import Operator
from ..wording import count
from .catalog import Catalog
from .diagnosis import diagnose
from .lists import ListEntry, Listing
from .matcher import match_operators, means_one_overload, split_name
from .names import ParsedName, argument_names, is_optional, parse_name

_MOST_DIAGNOSED = 500
"""A search for the nearest name takes milliseconds, and a file that is no list at all has no end of them."""


@dataclass(frozen=True)
class Match:
    """An entry, with the operators that it means."""

    entry: ListEntry
    operators: tuple[Operator, ...]
    exact: bool
    """Whether the entry names one overload, and not a packet or a pattern."""


@dataclass
class Resolution:
    """What became of each entry of a list."""

    matches: list[Match] = field(default_factory=list)
    absent: list[ListEntry] = field(default_factory=list)
    """Entries that match nothing, and are allowed to."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def operators(self) -> list[Operator]:
        """The operators that matched, each once, in the order listed."""
        return list(dict.fromkeys(operator for match in self.matches for operator in match.operators))


def resolve_listing(listing: Listing, catalog: Catalog, optional: Sequence[str] = ()) -> Resolution:
    """Find the operators of each entry. Those that match a pattern in `optional` may have none."""
    result = Resolution(problems=list(listing.problems), warnings=list(listing.warnings))
    bad = []
    for entry in listing.entries:
        name = parse_name(entry.text)
        if name is not None and (operators := match_operators(name, catalog)):
            result.matches.append(Match(entry, tuple(operators), means_one_overload(name, catalog)))
            if doubt := _doubt(name, operators[0]):
                result.warnings.append(str(entry.problem(doubt)))
        elif is_optional(entry.text, optional) and diagnose(entry.text, catalog).cause != "overload":
            result.absent.append(entry)
        else:
            bad.append(entry)
    for entry in bad[:_MOST_DIAGNOSED]:
        diagnosis = diagnose(entry.text, catalog)
        result.problems.append(entry.problem(diagnosis.message, diagnosis.fix))
    if rest := bad[_MOST_DIAGNOSED:]:
        result.problems.append(rest[0].problem(f"{count(len(rest), 'more bad name')} from here on"))
    return result


def check_patterns(patterns: Sequence[str], key: str) -> list[Problem]:
    """Report the patterns for optional operators that could never match. They need match nothing here."""
    fix = "Write a name or a pattern, such as flash_attn.*"
    return [
        ListEntry(pattern, key).problem(f"'{pattern}' is not an operator's name", fix)
        for pattern in patterns
        if parse_name(pattern) is None
    ]


def _doubt(name: ParsedName, operator: Operator) -> str | None:
    """Say why an operator that matched may not be the one meant."""
    if operator.kind == "torchscript":
        return f"{operator.dotted} exists only in TorchScript: no eager or compiled model calls it"
    written = name.signature
    if written and operator.schema and argument_names(written) != argument_names(operator.schema):
        return f"the schema written for {operator.dotted} is not this torch's, which is {operator.schema}"
    return None


def may_come_later(name: str, catalog: Catalog) -> bool:
    """Say whether importing more code could change what a name means."""
    parsed = parse_name(name)
    if parsed is None:
        return False
    namespace, _, _ = split_name(parsed, catalog)
    if namespace == "aten":
        return False
    return not (match_operators(parsed, catalog) and means_one_overload(parsed, catalog))
