"""Entries of a save list that the policy never sees. Torch is silent about them: gradients stay right."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..formats.catalog import dotted_name
from ..formats.checkpoint import OperatorRelatives
from ..formats.messages import as_message
from ..wording import listing
from .lists import ListEntry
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
    """An entry of a save list that saves nothing. As text, it is the message for the user."""

    entry: ListEntry
    reason: str
    instead: list[str]
    """What the policy sees in its place, the costliest first."""

    def __str__(self) -> str:
        fix = None
        if self.instead:
            fix = f"It sees {listing(map(dotted_name, self.instead))}."
        return str(self.entry.problem(f"the policy never sees '{self.entry.text}': {self.reason}", fix))


def find_dead_entries(
    matches: Iterable[Match],
    seen: Sequence[str],
    relatives: Mapping[str, OperatorRelatives | Mapping[str, Sequence[str]]],
    called: Collection[str],
) -> list[DeadEntry]:
    """Find the entries of which the policy sees no overload.

    `seen` is what the policy saw, the costliest first. `relatives` gives the seen operators that an unseen
    one `becomes` or runs `inside`. `called` is what the whole model calls.
    """
    related = {name: as_message(OperatorRelatives, value) for name, value in relatives.items()}
    dead = []
    for match in matches:
        names = [operator.name for operator in match.operators]
        if not any(name in seen for name in names):
            reason, instead = _explain(names, seen, related, called)
            dead.append(DeadEntry(match.entry, reason, [name for name in seen if name in instead]))
    return dead


def _explain(
    names: Sequence[str],
    seen: Sequence[str],
    relatives: Mapping[str, OperatorRelatives],
    called: Collection[str],
) -> tuple[str, Collection[str]]:
    """Say why none of these operators is seen, and what is seen in their place."""
    own = [relatives[name] for name in names if name in relatives]
    if parts := {part for related in own for part in related.becomes}:
        return "torch turns it into other operators first", parts
    if hosts := {host for related in own for host in related.inside}:
        return "it runs only inside another operator", hosts
    if any(name in called for name in names):
        absent = "the model calls it only outside the blocks' forward pass"
    else:
        absent = "the blocks do not call it"
    stems = {_stem(name) for name in names}
    if forms := {name for name in seen if _stem(name) in stems}:
        return f"{absent}; another form of it runs here", forms
    for family in _FAMILIES:
        if any(map(family.search, names)) and (members := _seen_members(family, seen, relatives)):
            return f"{absent}; another operator does its job here", members
    return absent, seen


def _seen_members(
    family: re.Pattern[str], seen: Sequence[str], relatives: Mapping[str, OperatorRelatives]
) -> set[str]:
    """Find the family's operators that the policy sees, or else what its unseen ones become."""
    if members := {name for name in seen if family.search(name)}:
        return members
    return {part for name, related in relatives.items() if family.search(name) for part in related.becomes}


def _stem(name: str) -> str:
    """Give what all overloads of an operator, and its in-place form, share."""
    return name.partition(".")[0].removesuffix("_")
