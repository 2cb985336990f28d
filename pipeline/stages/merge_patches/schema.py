"""The settings and the result of `merge_patches`."""

from dataclasses import dataclass, field

from ...schema import choice


@dataclass(kw_only=True)
class MergePatchesSettings:
    """The keys under `merge_patches`."""

    on_error: str = choice("fail", "skip")
    """`skip`: bake the patches that work, and write the others to `failed.yaml`. The run fails either way."""
    allow_packages: list[str] = field(default_factory=list)
    """Packages that a target may resolve into, besides the one that it names."""
    verify: bool = True
    """Hold the bake to the variant's patcher and its model. With neither, check that it imports."""
    accept_differences: list[str] = field(default_factory=list)
    """The names at which baked source may differ from what the patcher does."""
    accept_late_misses: bool = False
    """Let baked source reach the references that late patching misses."""
    rtol: float | None = None
    """Relative tolerance of that comparison. `None`: the default of `torch.testing.assert_close`."""
    atol: float | None = None
    """Absolute tolerance of that comparison."""
    match_unpatched: bool = False
    """Require that the baked model also gives the results of the unpatched one."""
    unpatched_rtol: float | None = None
    """Relative tolerance against the unpatched model. `None`: `rtol`."""
    unpatched_atol: float | None = None
    """Absolute tolerance against the unpatched model. `None`: `atol`."""
    unpatched_gradients: bool = True
    """Whether gradients and parameters must match the unpatched model's too."""
    time: bool = False
    """Time the patched step against the unpatched one, and name the patches that make it slower."""
    bisect: bool = True
    """When a comparison fails, run the model on subsets of the patches to name the cause."""
    on_drift: str = choice("warn", "fail", "ignore")
    """What to do when an original differs from the lock beside its manifest."""
    suggest_edits: bool = True
    """Name the replacements that are edited copies, and write them as `edit` records."""


@dataclass(kw_only=True)
class PatchStatus:
    """What became of one patch."""

    target: str
    patch: str
    kind: str
    status: str
    definition: str | None = None
    """The dotted name that the target resolved to."""


@dataclass(kw_only=True)
class MergePatchesResult:
    """What later stages learn of the bake."""

    files: list[str] = field(default_factory=list)
    """The paths below `overlay/`."""
    patches: list[PatchStatus] = field(default_factory=list)
