"""What a selective build keeps, and the questions that a build asks of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import KilnError
from .kernel_keys import DEFAULT, covering


@dataclass(frozen=True, slots=True)
class Entry:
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

    operators: Mapping[str, Entry] = field(default_factory=dict)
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
        """The selection of a build that is not selective."""
        return cls(include_all_operators=True)

    @classmethod
    def from_allow_list(
        cls, names: Iterable[str], *, is_root_operator: bool = True, is_used_for_training: bool = False
    ) -> Selection:
        """A legacy allow list: every overload of each name, with every dtype and class."""
        entry = Entry(is_root_operator, is_used_for_training, include_all_overloads=True)
        listed = [names] if isinstance(names, str) else names
        return cls(operators=dict.fromkeys(listed, entry), include_all_non_op_selectives=True)

    @property
    def lacks_dtype_data(self) -> bool:
        """It has operators, but does not say which libtorch kernel dtypes they need."""
        return bool(self.operators) and not (self.kernel_metadata or self.include_all_non_op_selectives)

    def family(self, name: str) -> Entry | None:
        """The entry that selects every overload of this operator, if there is one."""
        entry = self.operators.get(name.partition(".")[0])
        return entry if entry is not None and entry.include_all_overloads else None

    def is_operator_selected(self, name: str) -> bool:
        return self.include_all_operators or name in self.operators or self.family(name) is not None

    def is_root_operator(self, name: str) -> bool:
        """An overload's own entry decides before its family's."""
        entry = self.operators.get(name) or self.family(name)
        return self.include_all_operators or (entry is not None and entry.is_root_operator)

    def is_operator_selected_for_training(self, name: str) -> bool:
        entries = (self.operators.get(name), self.family(name))
        return self.include_all_operators or any(each and each.is_used_for_training for each in entries)

    def is_native_function_selected(self, function: Any) -> bool:
        """For a `torchgen.model.NativeFunction`."""
        return self.is_operator_selected(_native_name(function))

    def is_native_function_root(self, function: Any) -> bool:
        return self.is_root_operator(_native_name(function))

    def is_native_function_selected_for_training(self, function: Any) -> bool:
        return self.is_operator_selected_for_training(_native_name(function))

    def is_kernel_dtype_selected(self, kernel_tag: str, dtype: str) -> bool:
        everything = self.include_all_operators or self.include_all_non_op_selectives
        return everything or dtype in self.kernel_metadata.get(kernel_tag, ())

    def et_get_selected_kernels(self, name: str, kernel_keys: Sequence[str]) -> list[str]:
        """Which of an operator's ExecuTorch kernels cover its calls. Raises if a call has no kernel."""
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
        """The YAML's content as plain data, with everything sorted."""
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


def _native_name(function: Any) -> str:
    return f"{function.namespace}::{function.func.name}"


def _entry_dict(entry: Entry) -> dict[str, Any]:
    return {
        "is_root_operator": entry.is_root_operator,
        "is_used_for_training": entry.is_used_for_training,
        "include_all_overloads": entry.include_all_overloads,
        **_debug_info(entry.debug_info),
    }


def _debug_info(lines: frozenset[str]) -> dict[str, list[str]]:
    return {"debug_info": sorted(lines)} if lines else {}


def _sorted_lists(table: Mapping[str, frozenset[str]]) -> dict[str, list[str]]:
    return {key: sorted(table[key]) for key in sorted(table)}
