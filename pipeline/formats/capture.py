"""The probe's jobs that run a port's patching function and say what it changed.

A place is where a change is made, such as `lib.core.f` or `lib.TABLE['key']`. A signature is a place
with its new value, spelt so that it is the same in another process that makes the same change.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from .request import Request

HOME = "home_module"
"""The name by which a function's copy in a glue module knows the module that it was copied from."""


@dataclass(frozen=True, kw_only=True)
class Patcher:
    """A port's own patching code, and how to observe it."""

    call: str
    """`package.function`, `package.function(arguments)`, or a module that patches when it is imported."""
    argv: list[str] = field(default_factory=list)
    """Its command line, after the program's name."""
    imports: list[str] = field(default_factory=list)
    """Modules to import first, for their custom operators."""
    watch: list[str] = field(default_factory=list)
    """The packages whose changes count."""


@dataclass(kw_only=True)
class SurveyRequest(Request[list[str]]):
    """Find the packages that the patcher changes, whatever its `watch` says."""

    job: ClassVar[str] = "capture.jobs.survey"

    patcher: Patcher


@dataclass(frozen=True, kw_only=True)
class CapturedPatch:
    """The `replace` or `wrap` of one manifest record."""

    kind: Literal["replace", "wrap"]
    patch: str
    imported: Literal["patch", "original"] | None = None
    """What the target's name was left meaning in the patch's module, if that imports it."""


@dataclass(frozen=True, kw_only=True)
class CapturedRegistration:
    """A call that was given a dotted name and some code, as a patch manager's is."""

    target: str
    patch: str | None
    """The importable name of the code, if it has one."""
    module: str
    """The module of the call."""


@dataclass(kw_only=True)
class CapturedTarget:
    """A function or class that was patched, under one name or several."""

    places: list[str]
    through: str | None
    """For a member of a replacement class: its name as a member of the class that was replaced."""
    savers: list[str]
    """The places in which the patcher keeps the original."""
    patches: list[CapturedPatch]
    """Innermost first."""
    added: bool
    """Whether the patcher creates it."""
    is_on_patch: bool
    """Whether it began with the patch of another place, as a name does that is imported late."""
    made_of: list[str]
    """The importable names in its records and their glue."""
    modules: list[str]
    """The modules of those names."""
    overwritten: list[str]
    """The patches that it had for a while, and that nothing calls any more."""
    assigned_in: list[str]
    """The modules whose statements were seen to assign it by its name."""
    glue_imports: list[str]
    glue: list[str]
    """The definitions that its records need in the generated module."""


@dataclass(kw_only=True)
class PatcherChanges:
    """What differs once the patcher has run."""

    targets: list[CapturedTarget]
    left_out: dict[str, str]
    """The places whose change no record can express, each with the reason."""
    temporary: dict[str, str]
    """The places that were patched and then restored, each with what happened."""
    port_state: list[str]
    """The places in the port's own package that were changed."""
    notes: list[str]
    stub_answers: list[str]
    """The lines at which code took a made-up answer from a stub."""
    registrations: list[CapturedRegistration]
    signatures: list[tuple[str, str]]
    """The signature and the place of every change."""
    on_import: list[str]
    """The places that had changed before the function was called."""
    libraries: list[str]
    """The watched modules that were imported, less the port's own."""
    unseen: list[str]
    """The watched packages that were never imported."""


@dataclass(kw_only=True)
class ChangesRequest(Request[PatcherChanges]):
    """Run the patcher, and sort its changes into manifest records."""

    job: ClassVar[str] = "capture.jobs.changed"

    patcher: Patcher
    glue: str
    """The name that the generated module will have."""
    ignore: list[str] = field(default_factory=list)
    """The signatures of changes that are not the patcher's."""


@dataclass(kw_only=True)
class ControlRequest(Request[list[str]]):
    """Find the signatures of what importing `libraries` changes, without running the patcher."""

    job: ClassVar[str] = "capture.jobs.control"

    patcher: Patcher
    libraries: list[str]
    bars_patcher: bool = False
    """Whether a module that would import the patcher fails instead, since that import may patch."""
