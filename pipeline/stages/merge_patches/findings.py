"""What verification found, and how it is put to the user."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...formats.patches import ModelCheck
from ...patches import Patch
from ...patches.planning.plan import place_of
from ...wording import count, listing
from .recordings import Difference, Recording, describe

BAKE_FIRST = "For the baked behaviour, list merge_patches before resolve_ops in `stages`."
_LISTED = 8


def verdict(check: ModelCheck) -> str:
    return {
        "equal": f"matches the {check.against} model in {', '.join(check.compared) or 'nothing'}",
        "different": f"differs from the {check.against} model",
        "accepted": "reaches references that monkey patches miss",
        "unstable": "the model is not deterministic",
        "error": "the model fails",
    }[check.status]


def message(
    check: ModelCheck, differences: Sequence[Difference], notes: Sequence[str], *, measured: bool
) -> str:
    how = describe(differences, measured=measured, separator="\n")
    return "\n".join([f"the baked model differs from the {check.against} one:", how, *notes])


@dataclass
class Findings:
    summary: str = ""
    checks: list[ModelCheck] = field(default_factory=list)
    reached: dict[int, bool | None] = field(default_factory=dict)
    """By the patch's number."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    measurements: dict[str, Any] = field(default_factory=dict)


def compared(baked: Recording, groups: Sequence[str]) -> list[str]:
    """Those of `groups` in which there is something to compare."""
    present = {"outputs": baked.outputs, "gradients": baked.gradients, "operators": not baked.error}
    exact = baked.has_values
    return [each if exact or each == "operators" else f"shapes of {each}" for each in groups if present[each]]


def blind_spots(baked: Recording) -> list[str]:
    spots = {
        "the model's tensors hold no values, so only shapes, dtypes and operators were compared": (
            not baked.has_values
        ),
        "no outputs were compared. Return tensors, alone or in a tuple, mapping or dataclass.": (
            not baked.outputs and not baked.error
        ),
        f"NaN proves little in a comparison, and is in {listing(baked.not_numbers, 3)}": baked.not_numbers,
    }
    return [message for message, applies in spots.items() if applies]


def never_reached(patches: Sequence[Patch]) -> str:
    lines = [f"{each.patch} on {each.target}" for each in patches[:_LISTED]]
    if len(patches) > _LISTED:
        lines.append(f"and {len(patches) - _LISTED} more, in patches.json")
    return "\n".join([f"{count(len(patches), 'patch')} not verified, as never reached by the model:", *lines])


def caused_by(culprits: Sequence[Patch]) -> str:
    names = "; ".join(f"{each.patch} on {each.target} ({place_of(each)})" for each in culprits)
    return (
        f"caused by {names}" if len(culprits) == 1 else f"caused by {len(culprits)} patches together: {names}"
    )


def not_deterministic(name: str, noise: Sequence[Difference]) -> str:
    return (
        f"the model is not deterministic, so the patches cannot be checked. Two {name} runs with the same "
        f"seed disagree: {describe(noise)}. Seed its other sources of randomness, widen merge_patches.rtol "
        "and merge_patches.atol, or set merge_patches.verify=false."
    )
