"""Accept the differences that the user has named, and put the rest to them."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

from ....formats.patches import BindingDifference, BindingsCheck
from ....wording import count, listing
from ..findings import VerificationFindings
from .check import BindingFindings
from .imports import not_imported

_MOST_LISTED = 12
_HEADLINES = {
    "import": "baked source cannot be imported where the patched source can",
    "different": "baked source differs from what the patcher does",
    "unbaked": "the patcher does what no record has baked",
    "late": "the patcher misses references that baked source reaches",
}
_BY_NAME = "Mend the manifest, or list the name in merge_patches.accept_differences."
_FIXES = {
    "import": "",
    "different": _BY_NAME,
    "unbaked": _BY_NAME,
    "late": "To ship the baked behaviour, set merge_patches.accept_late_misses=true.",
}


@dataclass(frozen=True, kw_only=True)
class BindingAcceptance:
    """The differences that do not fail a build."""

    names: Sequence[str] = ()
    """Each covers what lies below it too, and may hold `*`."""
    late_misses: bool = False


def judge(found: BindingFindings, accepted: BindingAcceptance, stubs: Sequence[str]) -> VerificationFindings:
    """Mark the accepted differences, and write the failures and the warnings."""
    check = found.check
    result = VerificationFindings(bindings=check)
    used = set()
    for difference in check.differences:
        matches = {pattern for pattern in accepted.names if _covers(pattern, difference)}
        used |= matches
        is_late = difference.kind == "late" and accepted.late_misses
        difference.accepted = is_late or (bool(matches) and difference.kind != "import")
    for kind, headline in _HEADLINES.items():
        listed = [found for found in check.differences if found.kind == kind and not found.accepted]
        if listed:
            lines = [f"{headline}, at {count(len(listed), 'name')}:", *_entries(listed), _FIXES[kind]]
            result.failures.append("\n".join(filter(None, lines)))
    result.failures += [f"baked source leaves a proxy behind: {text}" for text in found.left_behind]
    result.warnings += _blind_spots(found, stubs)
    if unused := [pattern for pattern in accepted.names if pattern not in used]:
        result.warnings.append(f"merge_patches.accept_differences: nothing differs at {listing(unused)}")
    return result


def bindings_verdict(check: BindingsCheck) -> str:
    """Say in a few words how the comparison came out."""
    failing = sum(not difference.accepted for difference in check.differences)
    if failing:
        return f"differs from the patcher at {count(failing, 'name')}"
    exceptions = []
    if check.differences:
        exceptions.append(count(len(check.differences), "accepted difference"))
    if skipped := len(check.unresolved) + len(check.unstable) + len(check.not_imported):
        exceptions.append(f"{skipped:,} not compared")
    if not check.compared:
        return "no binding could be compared with the patcher's"
    text = f"matches the patcher in {count(check.compared, 'binding')}"
    if exceptions:
        text += f", but for {' and '.join(exceptions)}"
    return text


def _covers(pattern: str, difference: BindingDifference) -> bool:
    # Brackets are a table's here, and no set of characters.
    literal = pattern.replace("[", "[[]").replace('"', "'")
    spellings = (literal, f"{literal}.*", f"{literal}[[]*")
    names = (difference.name, *difference.also)
    return any(fnmatch.fnmatchcase(name, spelling) for name in names for spelling in spellings)


def _entries(differences: Sequence[BindingDifference]) -> list[str]:
    lines = []
    for difference in differences[:_MOST_LISTED]:
        lines.append(f"{difference.name} ({listing(difference.records) or 'no record'})")
        lines += [f"  patcher: {difference.patcher}", f"  baked:   {difference.baked}"]
        if difference.also:
            lines.append(f"  also as: {listing(difference.also, 2)}")
    if rest := differences[_MOST_LISTED:]:
        lines.append(f"and {len(rest)} more, in patches.json")
    return lines


def _blind_spots(found: BindingFindings, stubs: Sequence[str]) -> list[str]:
    check = found.check
    warnings = not_imported(found.unloadable, stubs)
    if check.unresolved:
        names = count(len(check.unresolved), "routed name")
        lines = [f"{names} not compared, as the patcher's flags leave it open:"]
        for entry in check.unresolved[:_MOST_LISTED]:
            lines.append(f"{entry.name} ({listing(entry.records) or 'no record'}): {entry.baked}")
        if rest := check.unresolved[_MOST_LISTED:]:
            lines.append(f"and {len(rest)} more, in patches.json")
        warnings.append("\n".join(lines))
    if check.unstable:
        warnings.append(f"not compared, as two runs of the patcher disagree: {listing(check.unstable)}")
    if found.stub_answers:
        headline = "the patcher took made-up answers from stubs, and may patch otherwise on its hardware:"
        warnings.append("\n".join([headline, *found.stub_answers]))
    return warnings
