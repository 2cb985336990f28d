"""`selection.json`, which says who asked for each operator, and the union of a sweep's selections."""

from dataclasses import dataclass, field

from .codec import optional
from .document import Document


@dataclass(kw_only=True)
class SelectedOperator:
    """One operator of a merged selection."""

    name: str
    is_root_operator: bool
    is_used_for_training: bool
    include_all_overloads: bool
    inputs: list[str] = field(default_factory=list)
    """The inputs that asked for it."""


@dataclass(kw_only=True)
class CheckedOperator(SelectedOperator):
    """A selected operator, with what the target has for it."""

    inputs: list[str]
    overloads: list[str] | None = optional()
    """libtorch: the target's overloads, if the name selects them all."""
    kernel_keys: list[str] | None = optional()
    """ExecuTorch: the dtypes and dim orders of its calls."""
    kernels: list[str] | None = optional()
    """ExecuTorch: the keys of the library kernels that serve those calls."""
    unread_library: bool | None = optional()
    """ExecuTorch: it is served by a library whose sources have not been read, and keeps every dtype."""


@dataclass(kw_only=True)
class MergedInput:
    """One input that went into a selection."""

    name: str
    form: str
    operators: int
    """How many operators it names."""


@dataclass(kw_only=True)
class SelectionDocument(Document):
    """The merged selection of a variant or a sweep."""

    file_name = "selection.json"

    runtime: str
    include_all_operators: bool
    include_all_non_op_selectives: bool
    delegates: list[str]
    """The ExecuTorch backends that must be linked."""
    unread_release: str | None = optional()
    """The release of ExecuTorch, if its kernels have not been read and so keep every dtype."""
    inputs: list[MergedInput]
    operators: list[CheckedOperator]


@dataclass(kw_only=True)
class VariantContribution:
    """One variant's part in the union of a sweep."""

    name: str
    operators: int
    """How many operators it names."""
    adds: list[str]
    """The operators that no other variant selects."""


@dataclass(kw_only=True)
class SelectionUnion:
    """The size of the one selection that serves a whole sweep, and what each variant adds to it."""

    operators: int
    variants: list[VariantContribution]
