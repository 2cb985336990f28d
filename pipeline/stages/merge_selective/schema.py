"""The settings and the result of `merge_selective`."""

from dataclasses import dataclass, field

from ...formats.runtime import DEFAULT_RUNTIME
from ...formats.selection import SelectedOperator as SelectedOperator
from ...schema import choice


@dataclass(kw_only=True)
class MergeSelectiveSettings:
    """The keys under `merge_selective`."""

    unknown_operator: str = choice("error", "warn", "ignore")
    """What to do about a name that is missing from a namespace that the target has."""
    unknown_namespace: str = choice("warn", "error", "ignore")
    """What to do about a name whose namespace is not installed here."""
    missing_kernel: str = choice("error", "warn", "ignore")
    """executorch: what to do about an operator that no kernel library serves."""
    kernel_libraries: list[str] = field(default_factory=lambda: ["portable"])
    """executorch: the libraries that will be linked: the wheel's by name, or YAML files."""
    executorch_release: str | None = None
    """executorch: the release that will be built, if it is not the installed one."""


@dataclass(kw_only=True)
class MergeSelectiveResult:
    """The merged selection, as later stages get it."""

    operators: list[SelectedOperator] = field(default_factory=list)
    include_all_operators: bool = False
    runtime: str = DEFAULT_RUNTIME
    delegates: list[str] = field(default_factory=list)
    """The ExecuTorch backends that must be linked."""
