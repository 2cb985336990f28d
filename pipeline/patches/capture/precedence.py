"""Make the records of one definition do what the port does: the same patch wins, and wrappers stack alike."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...errors import InputError, Problem
from ...pysource.source import top_package
from ..patch import Patch
from . import guards
from .guards import Guard
from .libraries import Library
from .records import GuardedPatch


@dataclass
class SettledRecords:
    """The records that stay, and what is to be said of the others."""

    patches: list[Patch] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)


def settle(records: list[GuardedPatch], library: Library) -> SettledRecords:
    """Drop repeats, what is always overridden, and what would take a guess at the order."""
    settled = SettledRecords()
    distinct = list({_identity(record): record for record in reversed(records)}.values())[::-1]
    stacks: dict[str, list[GuardedPatch]] = {}
    by_definition: dict[str, list[GuardedPatch]] = {}
    for record in distinct:
        by_definition.setdefault(record.definition, []).append(record)
    for record in _one_patch_under_several_names(distinct):
        stack = stacks.setdefault(record.patch.target if record.patch.local else record.definition, [])
        try:
            record = _without_replaced_owner(record, by_definition, library, settled.left_out)
            stack[:] = _with(stack, _as_taken(record, by_definition.get(record.code, [])), settled.notes)
        except InputError as error:
            settled.left_out.append(record.patch.problem(str(error)))
    kept = sorted((record for stack in stacks.values() for record in stack), key=lambda record: record.time)
    settled.patches = [record.patch for record in kept]
    settled.notes = list(dict.fromkeys(settled.notes))
    return settled


def _identity(record: GuardedPatch) -> object:
    """A statement that assigns a wrapper adds one each time that it runs."""
    adds_one = record.assigned and record.patch.kind == "wrap"
    return record.site, record.patch, adds_one and record.time


def _without_replaced_owner(
    record: GuardedPatch,
    by_definition: dict[str, list[GuardedPatch]],
    library: Library,
    left_out: list[Problem],
) -> GuardedPatch:
    """A member's record lands on the replacement of its class, even if the port has patched the original."""
    owner, _, member = record.definition.rpartition(".")
    for other in by_definition.get(owner, ()):
        is_on_original = other.patch.kind == "replace" and record.owner_time <= other.time
        if not is_on_original or library.inherits(other.code, member, owner):
            continue
        rest = guards.narrow(record.guard, guards.negate(guards.as_test(other.guard)))
        message = f"it patches the original class, which {_place(other)} replaces"
        if rest is None:
            raise InputError(message)
        if rest != record.guard:
            left_out.append(record.patch.problem(f"{message}, so it is left out where both hold"))
            record = _under(record, rest)
    return record


def _one_patch_under_several_names(records: list[GuardedPatch]) -> list[GuardedPatch]:
    """An importer's name needs no record of its own where the definition is given the same patch."""
    at_home = {
        (record.definition, record.made_by, record.guard) for record in records if not record.patch.local
    }
    return [
        replace(record, patch=replace(record.patch, local=False), is_alias=True)
        if record.patch.local and (record.definition, record.made_by, record.guard) in at_home
        else record
        for record in records
    ]


def _as_taken(record: GuardedPatch, on_its_code: list[GuardedPatch]) -> GuardedPatch:
    """A patch that is a target too has been taken either before that target's patches, or after them."""
    earlier = [other for other in on_its_code if other.time < record.sees]
    if len(earlier) == len(on_its_code) or record.patch.create == "yes":
        return record
    is_in_library = top_package(record.code) == top_package(record.definition)
    if earlier or not is_in_library or record.patch.kind == "wrap":
        raise InputError(
            f"its patch {record.patch.patch} is itself patched later, at {on_its_code[-1].patch.place}"
        )
    return replace(record, patch=replace(record.patch, imported="original"))


def _with(stack: list[GuardedPatch], later: GuardedPatch, notes: list[Problem]) -> list[GuardedPatch]:
    """Give the records of a definition with one more. Raises `InputError` if it has no place among them."""
    for place, earlier in enumerate(stack):
        if _repeats(later, earlier):
            return [*stack[:place], _retiring(earlier, later), *stack[place + 1 :]]
    kept = []
    for earlier in stack:
        if guards.narrow(earlier.guard, guards.as_test(later.guard)) is None:
            kept.append(earlier)
            continue
        if earlier.entry != later.entry and _order_matters(later, earlier):
            raise InputError(f"nothing shows whether this patch comes before or after {_place(earlier)}")
        rest = guards.narrow(earlier.guard, guards.negate(guards.as_test(later.guard)))
        if not _overrides(later, earlier):
            if _conflicts(later, earlier):
                notes.append(_note(earlier, f"conflicts with {_place(later)}; remove one, or force it"))
            kept.append(earlier)
        elif rest is None:
            notes.append(_note(earlier, f"is always overridden by {_place(later)}, so it has no record"))
            later = _retiring(later, earlier)
        elif "wrap" in (earlier.patch.kind, later.patch.kind):
            # A manifest would keep both.
            kept.append(_under(earlier, rest))
        else:
            kept.append(earlier)
    return [*kept, later]


def _repeats(later: GuardedPatch, earlier: GuardedPatch) -> bool:
    if (later.made_by, later.guard, later.patch.kind) != (earlier.made_by, earlier.guard, earlier.patch.kind):
        return False
    if later.is_alias or earlier.is_alias or later.entry != earlier.entry:
        return True
    if later.patch.kind == "wrap":
        # MindSpeed takes a wrapper once for each spelling of its target.
        return not later.assigned and later.patch.target == earlier.patch.target
    return later.patch.force == earlier.patch.force


def _order_matters(later: GuardedPatch, earlier: GuardedPatch) -> bool:
    if later.patch.kind == earlier.patch.kind == "replace" and later.patch.patch == earlier.patch.patch:
        return False
    if later.assigned or earlier.assigned:
        return True
    return later.patch.kind == earlier.patch.kind == "wrap" or (later.patch.force and earlier.patch.force)


def _overrides(later: GuardedPatch, earlier: GuardedPatch) -> bool:
    """Say whether nothing is left of the earlier patch where both hold."""
    if later.patch.kind == "wrap":
        return earlier.assigned and later.since is not None and later.since <= earlier.time
    # A registered wrapper stays around any replacement; an assigned one does not.
    return earlier.assigned or (later.patch.force and earlier.patch.force)


def _conflicts(later: GuardedPatch, earlier: GuardedPatch) -> bool:
    is_alike = later.guard == earlier.guard and later.patch.force == earlier.patch.force
    return is_alike and later.patch.kind == earlier.patch.kind == "replace"


def _retiring(record: GuardedPatch, other: GuardedPatch) -> GuardedPatch:
    """Let a record retire the statement of one that is dropped, which would otherwise still run."""
    if other.patch.patch == record.patch.patch and not other.patch.retires:
        return record
    modules = sorted({*record.patch.retires, *other.patch.retires, other.module})
    return replace(record, patch=replace(record.patch, retires=tuple(modules)))


def _under(record: GuardedPatch, guard: Guard) -> GuardedPatch:
    return replace(record, guard=guard, patch=replace(record.patch, when=guards.as_condition(guard)))


def _place(record: GuardedPatch) -> str:
    return f"the one at {record.patch.place}"


def _note(record: GuardedPatch, message: str) -> Problem:
    return Problem(f"this patch of {record.patch.target} {message}", record.patch.manifest, record.patch.line)
