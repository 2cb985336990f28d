"""Entries to operators, with every bad name reported at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import Problem
from ..wording import count
from .catalog import Catalog, Operator
from .diagnosis import diagnose
from .lists import Entry, Listing
from .matching import match, means_one_overload, split
from .spelling import Spelling, argument_names, is_optional, parse

_MOST_DIAGNOSED = 500
"""A search for the nearest name takes milliseconds, and a file that is no list at all has no end of them."""


@dataclass(frozen=True)
class Match:
    entry: Entry
    operators: tuple[Operator, ...]
    exact: bool
    """Whether the entry names one overload, and not a packet or a pattern."""


@dataclass
class Resolution:
    matches: list[Match] = field(default_factory=list)
    absent: list[Entry] = field(default_factory=list)
    """Entries that match nothing, and are allowed to."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def operators(self) -> list[Operator]:
        """Each once, in the order listed."""
        return list(dict.fromkeys(operator for each in self.matches for operator in each.operators))


def resolve_listing(listing: Listing, catalog: Catalog, optional: Sequence[str] = ()) -> Resolution:
    result = Resolution(problems=list(listing.problems), warnings=list(listing.warnings))
    bad = []
    for entry in listing.entries:
        spelling = parse(entry.text)
        if spelling is not None and (operators := match(spelling, catalog)):
            result.matches.append(Match(entry, tuple(operators), means_one_overload(spelling, catalog)))
            if doubt := _doubt(spelling, operators[0]):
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
    """Patterns for optional operators need match nothing, but must be able to."""
    fix = "Write a name or a pattern, such as flash_attn.*"
    return [
        Entry(each, key).problem(f"'{each}' is not an operator's name", fix)
        for each in patterns
        if parse(each) is None
    ]


def _doubt(spelling: Spelling, operator: Operator) -> str | None:
    if operator.kind == "torchscript":
        return f"{operator.dotted} exists only in TorchScript: no eager or compiled model calls it"
    written = spelling.signature
    if written and operator.schema and argument_names(written) != argument_names(operator.schema):
        return f"the schema written for {operator.dotted} is not this torch's, which is {operator.schema}"
    return None


def may_come_later(name: str, catalog: Catalog) -> bool:
    """Whether importing more code could change what a name means."""
    spelling = parse(name)
    if spelling is None or split(spelling, catalog)[0] == "aten":
        return False
    return not (match(spelling, catalog) and means_one_overload(spelling, catalog))
