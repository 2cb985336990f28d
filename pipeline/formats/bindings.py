"""The probe's jobs that describe what names lead to, under a port's patcher and in baked source.

A description is a list of values that refer to each other by their place in it. A step leads from a value
to one of its parts: `.name`, `['key']`, `(closure_variable)` or `(parameter=)`.
"""

from dataclasses import dataclass, field
from typing import ClassVar

from .codec import optional
from .request import Request

ABSENT = -1
"""In place of a value's number: the name or entry does not exist."""
CODE_KINDS = frozenset(("class", "function", "builtin", "stub", "adapter", "callable"))
LOAD_FAILURE = "its patch cannot be loaded: "
"""How the label of an `unresolved` value begins, unless it is the flags that leave it open."""


@dataclass(kw_only=True)
class FunctionCode:
    """What a function runs, and where its text is."""

    digest: str
    """Of its bytecode, without its name, its file and its line numbers."""
    home: str
    """The module whose globals it reads."""
    file: str
    line: int
    name: str
    first_parameter: str | None = optional()
    package: str | None = optional()
    """What its relative imports start from."""
    reads: dict[str, int] | None = optional()
    """Each global that it may read."""
    names: list[str] | None = optional()
    """Every global and attribute that it mentions."""
    assigns: list[str] | None = optional()
    """The globals that it assigns."""


@dataclass(kw_only=True)
class LiveValue:
    """One object of a running process."""

    kind: str
    """`module`, `class`, `function`, `builtin`, `stub`, `adapter` (a property, a partial and the like),
    `callable`, `object`, `table`, `data`, or `unresolved` for a routed name that could not be asked."""
    label: str
    """The dotted name of code, the type of an adapter, an object or a table, or the text of data."""
    parts: dict[str, int] | None = optional()
    """By step. `None`: it was not looked into."""
    before: dict[str, int] | None = optional()
    """For each part that has changed since its module was imported, what it was then."""
    inherited: dict[str, int] | None = optional()
    """For each member that a class has gained since then, what it had from its bases."""
    registered: list[str] | None = optional()
    """The parts that a library has added by itself since then, as its other modules were imported."""
    code: FunctionCode | None = optional()


@dataclass(frozen=True, kw_only=True)
class TargetSlot:
    """Where a manifest's target lies in a running process."""

    holder: int
    step: str
    value: int


@dataclass(frozen=True, kw_only=True)
class ImportFailure:
    """A module that could not be imported."""

    module: str
    error: str
    """Its type and first line, and the module and line at which it was raised."""
    absent: str | None = None
    """The package whose absence has caused it."""


@dataclass(kw_only=True)
class BindingSnapshot:
    """What the names of some modules lead to."""

    values: list[LiveValue]
    modules: dict[str, int]
    """The modules that are described, each after those that it imports."""
    targets: list[TargetSlot | None]
    """For each of the request's targets."""
    loaded: list[str]
    """All the modules that the job has imported, in the order in which it began to."""
    planted: list[str]
    """The entries of `sys.modules` that the port has made by hand, and the stubs that it has filled."""
    lazy: list[str]
    """The described modules that make a name when they are asked for it."""
    failures: list[ImportFailure]
    port_packages: list[str] = field(default_factory=list)
    """The packages that hold patches and no target, with those that were seen to patch another."""
    port_modules: list[str] = field(default_factory=list)
    """Those of their modules that hold a patch in use, or that were patched."""
    flags: dict[str, str] = field(default_factory=dict)
    """The flags that the patcher ran with, each pickled and in base 64."""
    stub_answers: list[str] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list)
    """The proxies of baked source that could not be replaced by the real object."""


@dataclass(frozen=True, kw_only=True)
class PortSetup:
    """How a port patches: the variant's keys of the same meaning."""

    patcher: str
    argv: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    flags_from: str | None = None


@dataclass(frozen=True, kw_only=True)
class WrittenTarget:
    """A target as its manifest has it."""

    text: str
    load: bool
    """Whether to import its module. Otherwise it is found only if something else has."""


@dataclass(kw_only=True)
class BindingQuestion:
    """What both sides are asked."""

    port: PortSetup
    targets: list[WrittenTarget]
    suppliers: list[str]
    """The top-level packages of the patcher and of the patches, but for torch and Python's own."""
    changed: list[str]
    """The modules that the overlay holds."""
    flag_names: list[str]
    """The flags that conditions read."""
    load: list[str] = field(default_factory=list)
    """Modules to import, in this order."""
    describe: list[str] = field(default_factory=list)
    """Modules to describe if they are loaded, besides those in which this side sees a reason to."""
    wake: dict[str, list[str]] = field(default_factory=dict)
    """The names to ask of each lazy module."""


@dataclass(kw_only=True)
class ReferenceRequest(Request[BindingSnapshot]):
    """Run the patcher on the original source, and describe the modules that it concerns."""

    job: ClassVar[str] = "bindings.jobs.reference"
    starts_bare: ClassVar[bool] = True

    question: BindingQuestion


@dataclass(kw_only=True)
class BakedRequest(Request[BindingSnapshot]):
    """Import baked source, and describe the same modules with each routed name resolved."""

    job: ClassVar[str] = "bindings.jobs.baked"
    starts_bare: ClassVar[bool] = True

    question: BindingQuestion
    flags: dict[str, str]
    run_patcher: bool
    """Whether what is left of the patcher must run first, to make the modules that have no source."""
    load_last: list[str]
    """The port's modules. They may patch when imported, so the others are described before."""


@dataclass(kw_only=True)
class ImportsRequest(Request[list[ImportFailure]]):
    """Import each module as the first import of a new process would."""

    job: ClassVar[str] = "bindings.imports.first_imports"

    modules: list[str]
    argv: list[str]
