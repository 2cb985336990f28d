"""What verification found, and how it is put to the user."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...formats.comparison import VALUE_GROUPS, ModelDifference
from ...formats.patches import BindingsCheck, ModelCheck
from ...wording import count, listing
from ..patch import Patch
from .comparison import summarise
from .recordings import ModelRun

BAKE_FIRST = "For the baked behaviour, list merge_patches before resolve_ops in `stages`."
NOT_THE_MANIFEST = "The manifest gives another model than the patcher even as monkey patches."
_MOST_LISTED = 8


@dataclass(kw_only=True)
class VerificationFindings:
    """The result of holding a baked model against others."""

    checks: list[ModelCheck] = field(default_factory=list)
    reached: dict[int, bool | None] = field(default_factory=dict)
    """Whether the model ran each patch, by its number."""
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    measurements: dict[str, float] = field(default_factory=dict)
    """The largest difference from each other model, and the times of steps."""
    bindings: BindingsCheck | None = None
    imports: tuple[int, int] | None = None
    """How many of the changed modules import, and how many there are, if nothing else was checked."""

    def add(self, other: VerificationFindings) -> None:
        """Take in the results of a further check of the model."""
        self.checks += other.checks
        self.reached |= other.reached
        self.warnings += other.warnings
        self.failures += other.failures
        self.measurements |= other.measurements


def verdict(check: ModelCheck) -> str:
    """Say in a few words how a check came out."""
    match check.status:
        case "equal":
            return f"matches the {check.against} model in {', '.join(check.compared) or 'nothing'}"
        case "different":
            return f"differs from the {check.against} model"
        case "accepted":
            return "reaches references that monkey patches miss"
        case "unstable":
            return "the model is not deterministic"
    return "the model fails"


def mismatch(
    check: ModelCheck, differences: Sequence[ModelDifference], notes: Sequence[str], *, measured: bool
) -> str:
    """Write the message for a baked model that differs from another."""
    headline = f"the baked model differs from the {check.against} one:"
    return "\n".join([headline, *summarise(differences, measured=measured), *notes])


def compared(baked: ModelRun, groups: Sequence[str]) -> list[str]:
    """Name those of `groups` in which there is something to compare."""
    recording = baked.recording
    names = []
    for group in VALUE_GROUPS:
        if group in groups and recording.counts.get(group):
            names.append(group if recording.has_values else f"shapes of {group}")
    if "operators" in groups and not baked.error:
        names.append("operators")
    return names


def blind_spots(baked: ModelRun) -> list[str]:
    """Warn of whatever makes a comparison with this run prove less than it seems to."""
    recording = baked.recording
    warnings = list(recording.warnings)
    if not recording.has_values:
        warnings.append(
            "the model's tensors hold no values, so only shapes, dtypes and operators were compared"
        )
    if not recording.counts.get("outputs") and not baked.error:
        warnings.append("no outputs were compared: the model returns nothing that holds a value")
    if recording.blank:
        warnings.append(
            f"empty or all zero, which proves little in a comparison: {listing(recording.blank, 3)}"
        )
    if recording.not_numbers:
        warnings.append(f"NaN proves little in a comparison, and is in {listing(recording.not_numbers, 3)}")
    return warnings


def not_compared(checks: Sequence[ModelCheck]) -> list[str]:
    """Warn of the values that the checks had to leave out."""
    names = dict.fromkeys(name for check in checks for name in check.not_compared or ())
    if not names:
        return []
    lines = [f"{count(len(names), 'value')} not compared:", *list(names)[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        lines.append(f"and {len(names) - _MOST_LISTED} more, in patches.json")
    return ["\n".join(lines)]


def judged_against_noise(name: str, noise: Sequence[ModelDifference]) -> str:
    """Write the warning for a model that matches only as far as it matches itself."""
    return (
        f"two {name} runs with the same seed disagree: {'; '.join(summarise(noise, measured=False))}. "
        "The baked model is within that noise, which could hide a small fault."
    )


def never_reached(patches: Sequence[Patch]) -> str:
    """Write the warning for patches that the model did not run."""
    lines = [f"{count(len(patches), 'patch')} not verified, as never reached by the model:"]
    lines += [f"{patch.patch} on {patch.target}" for patch in patches[:_MOST_LISTED]]
    if len(patches) > _MOST_LISTED:
        lines.append(f"and {len(patches) - _MOST_LISTED} more, in patches.json")
    return "\n".join(lines)


def caused_by(culprits: Sequence[Patch]) -> str:
    """Name the patches that cause a difference, each with its line of the manifest."""
    names = "; ".join(f"{patch.patch} on {patch.target} ({patch.place})" for patch in culprits)
    if len(culprits) == 1:
        return f"caused by {names}"
    return f"caused by {len(culprits)} patches together: {names}"


def not_deterministic(name: str, noise: Sequence[ModelDifference]) -> str:
    """Write the message for a model of which two equal runs differ."""
    return (
        f"the model is not deterministic, so the patches cannot be checked. Two {name} runs with the same "
        f"seed disagree: {'; '.join(summarise(noise))}. Seed its other sources of randomness, widen "
        "merge_patches.rtol and merge_patches.atol, or set merge_patches.verify=false."
    )
