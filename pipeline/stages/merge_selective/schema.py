"""The settings and the result of `merge_selective`."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class MergeSelectiveSettings:
    pass


@dataclass(kw_only=True)
class SelectedOperator:
    name: str
    is_root_operator: bool
    is_used_for_training: bool
    include_all_overloads: bool
    inputs: list[str] = field(default_factory=list)
    """The inputs that asked for it."""


@dataclass(kw_only=True)
class MergeSelectiveResult:
    operators: list[SelectedOperator] = field(default_factory=list)
    include_all_operators: bool = False
