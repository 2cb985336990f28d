"""The keys that this package reads in the files of a saved run or sweep."""

from typing import Any, TypedDict


class Stage(TypedDict):
    status: str
    reason: str
    summary: str
    seconds: float
    warnings: list[str]
    errors: list[str]
    measurements: dict[str, Any]
    outputs: dict[str, str]


class Input(TypedDict):
    sha256: str | None
    copy: str | None


class Record(TypedDict):
    id: str
    status: str
    started: str
    seconds: float


class RunRecord(Record):
    variant: str
    error: str | None
    commit: str | None
    versions: dict[str, str]
    stages: dict[str, Stage]
    inputs: dict[str, Input]


class Job(TypedDict):
    name: str
    overrides: list[str]
    status: str
    cause: str | None
    seconds: float
    stages: dict[str, str]


class Contribution(TypedDict):
    name: str
    operators: int
    adds: list[str]


class SweepUnion(TypedDict):
    operators: int
    variants: list[Contribution]


class SweepRecord(Record):
    jobs: list[Job]
    union: SweepUnion | None
    outputs: dict[str, str]
    notes: list[str]


class Origin(TypedDict):
    kind: str
    name: str


class Named(TypedDict):
    name: str
    origins: list[Origin]


class Use(Named):
    root: bool
    modes: list[str]
    dtypes: list[str]
    count: int
    schema: str
    inside: list[str]


class Absent(TypedDict):
    name: str
    origin: str


class Cost(TypedDict):
    operators: list[str]
    bytes_kept: int
    flops_recomputed: int


class Plan(TypedDict, total=False):
    """Either its figures or its error."""

    operators: list[str]
    bytes_kept: int
    flops_recomputed: int
    gradients_equal: bool | None
    error: str


class _Study(TypedDict, total=False):
    reason: str
    blocks: list[str]
    budget: int | None
    plans: dict[str, Plan]
    frontier: list[Cost]


class Checkpoint(_Study):
    save_ops: list[Named]


class Ops(TypedDict):
    operators: list[Use]
    absent: list[Absent]
    checkpoint: Checkpoint


class _Family(TypedDict, total=False):
    overloads: list[str]


class Selected(_Family):
    name: str
    is_root_operator: bool
    is_used_for_training: bool
    include_all_overloads: bool
    inputs: list[str]


class Selection(TypedDict):
    runtime: str
    include_all_operators: bool
    operators: list[Selected]


class Patch(TypedDict):
    target: str
    patch: str
    kind: str
    status: str
    reason: str | None
    when: str | None
    why: str | None
    manifest: str
    manifest_line: int | None
    file: str | None
    reached: bool | None


class BakedFile(TypedDict):
    path: str


class Patches(TypedDict):
    patches: list[Patch]
    files: list[BakedFile]


class Frame(TypedDict):
    file: str | None
    line: int | None
    function: str | None
    source: str | None


class Reason(TypedDict):
    id: str | None
    type: str
    explanation: str
    hints: list[str]
    link: str | None


class Break(Reason, Frame):
    modes: list[str]
    leads_to: list[Reason]
    stack: list[Frame]


class Breaks(TypedDict):
    modes: list[str]
    complete: bool
    breaks: list[Break]


class Nodes(TypedDict):
    places: list[Frame]


class Verdict(TypedDict):
    status: str
    basis: str
    advice: str
    uses: list[Nodes]


class Classified(TypedDict):
    name: str
    schema: str | None
    inductor: Verdict | None


class Registry(TypedDict):
    missing: list[str]
    operators: list[Classified]
