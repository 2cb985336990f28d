"""Entries of a save list that the policy never sees. Torch is silent about them: gradients stay right."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..wording import listing
from .catalog import dotted_name
from .lists import Entry
from .resolution import Match

# Operators that do one job, of which torch picks one by device, bias, shape or dropout.
_FAMILIES = (
    re.compile(r"attention|attn"),
    re.compile(r"::_?(\w*mm|matmul|linear|einsum|addmv|mv)(\.|$)"),
    re.compile(r"::\w*conv(olution|\dd|_)"),
    re.compile(r"dropout|bernoulli"),
    re.compile(r"softmax"),
    re.compile(r"(layer|rms|batch|group)_norm"),
)


@dataclass(frozen=True)
class DeadEntry:
    entry: Entry
    reason: str
    instead: list[str]
    """What the policy sees in its place, the costliest first."""

    def __str__(self) -> str:
        fix = f"It sees {listing(map(dotted_name, self.instead))}." if self.instead else None
        return str(self.entry.problem(f"the policy never sees '{self.entry.text}': {self.reason}", fix))


def find_dead_entries(
    matches: Iterable[Match],
    seen: Sequence[str],
    relatives: Mapping[str, Mapping[str, Sequence[str]]],
    called: Collection[str],
) -> list[DeadEntry]:
    """A packet or a pattern is alive if one of its overloads is.

    `seen` is what the policy saw, the costliest first. `relatives` gives the seen operators that an unseen
    one `becomes` or runs `inside`. `called` is what the whole model calls.
    """
    dead = []
    for match in matches:
        names = [each.name for each in match.operators]
        if not any(name in seen for name in names):
            reason, instead = _explain(names, seen, relatives, called)
            dead.append(DeadEntry(match.entry, reason, [name for name in seen if name in instead]))
    return dead


def _explain(
    names: Sequence[str],
    seen: Sequence[str],
    relatives: Mapping[str, Mapping[str, Sequence[str]]],
    called: Collection[str],
) -> tuple[str, Collection[str]]:
    def related(how: str, to: Iterable[str]) -> set[str]:
        return {each for name in to for each in relatives.get(name, {}).get(how, ())}

    if found := related("becomes", names):
        return "torch turns it into other operators first", found
    if found := related("inside", names):
        return "it runs only inside another operator", found
    absent = "the model calls it only outside the blocks' forward pass"
    if not any(name in called for name in names):
        absent = "the blocks do not call it"
    stems = {_stem(name) for name in names}
    if found := {name for name in seen if _stem(name) in stems}:
        return f"{absent}; another form of it runs here", found
    for family in _FAMILIES:
        if any(map(family.search, names)):
            found = set(filter(family.search, seen)) or related("becomes", filter(family.search, relatives))
            if found:
                return f"{absent}; another operator does its job here", found
    return absent, seen


def _stem(name: str) -> str:
    """The same for all overloads, and for the in-place form."""
    return name.partition(".")[0].removesuffix("_")
