"""What a selective build keeps, and the questions that a build asks of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..errors import KilnError
from .kernel_keys import DEFAULT, covering
from .names import family_of

if TYPE_CHECKING:
    from torchgen.model import NativeFunction  # type: ignore[import-untyped]


@dataclass(frozen=True, slots=True)
class SelectionEntry:
    """How one operator is selected. The flags default to true, as in the YAML."""

    is_root_operator: bool = True
    is_used_for_training: bool = True
    include_all_overloads: bool = True
    debug_info: frozenset[str] = frozenset()
    inputs: frozenset[str] = field(default=frozenset(), compare=False)
    """The inputs that asked for it."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Every key of a selective-build YAML. The queries have torchgen's names, and give its answers."""

    operators: Mapping[str, SelectionEntry] = field(default_factory=dict)
    include_all_operators: bool = False
    include_all_non_op_selectives: bool = False
    kernel_metadata: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """libtorch: the dtypes of each kernel tag."""
    et_kernel_metadata: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """ExecuTorch: the kernel keys of each operator."""
    custom_classes: frozenset[str] = frozenset()
    build_features: frozenset[str] = frozenset()
    debug_info: frozenset[str] = frozenset()
    delegates: frozenset[str] = frozenset()
    """ExecuTorch backends that must be linked. The YAML has no key for them."""

    @classmethod
    def select_all(cls) -> Selection:
        """Return the selection of a build that is not selective."""
        return cls(include_all_operators=True)

    @classmethod
    def from_allow_list(
        cls, names: Iterable[str], *, is_root_operator: bool = True, is_used_for_training: bool = False
    ) -> Selection:
        """Select as a legacy allow list does: every overload of each name, with every dtype and class."""
        entry = SelectionEntry(is_root_operator, is_used_for_training, include_all_overloads=True)
        listed = [names] if isinstance(names, str) else names
        return cls(operators=dict.fromkeys(listed, entry), include_all_non_op_selectives=True)

    @property
    def lacks_dtype_data(self) -> bool:
        """Whether it has operators, but does not say which libtorch kernel dtypes they need."""
        return bool(self.operators) and not (self.kernel_metadata or self.include_all_non_op_selectives)

    def family(self, name: str) -> SelectionEntry | None:
        """Return the entry that selects every overload of this operator, if there is one."""
        entry = self.operators.get(family_of(name))
        if entry is not None and entry.include_all_overloads:
            return entry
        return None

    def is_operator_selected(self, name: str) -> bool:
        """Say whether the build keeps an operator."""
        return self.include_all_operators or name in self.operators or self.family(name) is not None

    def is_root_operator(self, name: str) -> bool:
        """Say whether a model calls an operator directly. An overload's entry decides before its family's."""
        entry = self.operators.get(name) or self.family(name)
        return self.include_all_operators or (entry is not None and entry.is_root_operator)

    def is_operator_selected_for_training(self, name: str) -> bool:
        """Say whether the build keeps an operator's autograd kernels."""
        if self.include_all_operators:
            return True
        entries = (self.operators.get(name), self.family(name))
        return any(entry.is_used_for_training for entry in entries if entry is not None)

    def is_native_function_selected(self, function: NativeFunction) -> bool:
        """Answer `is_operator_selected` for one of torchgen's functions."""
        return self.is_operator_selected(_native_name(function))

    def is_native_function_root(self, function: NativeFunction) -> bool:
        """Answer `is_root_operator` for one of torchgen's functions."""
        return self.is_root_operator(_native_name(function))

    def is_native_function_selected_for_training(self, function: NativeFunction) -> bool:
        """Answer `is_operator_selected_for_training` for one of torchgen's functions."""
        return self.is_operator_selected_for_training(_native_name(function))

    def is_kernel_dtype_selected(self, kernel_tag: str, dtype: str) -> bool:
        """Say whether a libtorch kernel is compiled for a dtype."""
        everything = self.include_all_operators or self.include_all_non_op_selectives
        return everything or dtype in self.kernel_metadata.get(kernel_tag, ())

    def et_get_selected_kernels(self, name: str, kernel_keys: Sequence[str]) -> list[str]:
        """Choose the ExecuTorch kernels that cover an operator's calls, or raise if a call has none."""
        if name not in self.et_kernel_metadata:
            return list(kernel_keys) if self.include_all_operators else []
        chosen: set[str] = set()
        for wanted in sorted(self.et_kernel_metadata[name]):
            found = covering(wanted, kernel_keys)
            if not found:
                call = "any call" if wanted == DEFAULT else f"a call with {wanted}"
                raise KilnError(f"no kernel of {name} takes {call}")
            chosen.update(found)
        return sorted(chosen)

    def to_dict(self) -> dict[str, Any]:
        """Return the YAML's content as plain data, with everything sorted."""
        return {
            "include_all_operators": self.include_all_operators,
            "include_all_non_op_selectives": self.include_all_non_op_selectives,
            **_debug_info(self.debug_info),
            "operators": {name: _entry_dict(self.operators[name]) for name in sorted(self.operators)},
            "kernel_metadata": _sorted_lists(self.kernel_metadata),
            "et_kernel_metadata": _sorted_lists(self.et_kernel_metadata),
            "custom_classes": sorted(self.custom_classes),
            "build_features": sorted(self.build_features),
        }


def _native_name(function: NativeFunction) -> str:
    return f"{function.namespace}::{function.func.name}"


def _entry_dict(entry: SelectionEntry) -> dict[str, object]:
    return {
        "is_root_operator": entry.is_root_operator,
        "is_used_for_training": entry.is_used_for_training,
        "include_all_overloads": entry.include_all_overloads,
        **_debug_info(entry.debug_info),
    }


def _debug_info(lines: frozenset[str]) -> dict[str, list[str]]:
    if not lines:
        return {}
    return {"debug_info": sorted(lines)}


def _sorted_lists(table: Mapping[str, frozenset[str]]) -> dict[str, list[str]]:
    return {key: sorted(table[key]) for key in sorted(table)}
