"""One input while it is read for a runtime."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..inputs import InputForm, SelectionInput
from ..runtime import Runtime
from ..selection import Selection, SelectionEntry
from .fields import FieldReader


class InputReader(FieldReader):
    """Reads one file's fields, and makes the input of a merge from them."""

    def __init__(self, file: str, label: str, runtime: Runtime) -> None:
        super().__init__(file)
        self.label = label
        self.runtime = runtime
        self.inputs = frozenset([label])
        """The `inputs` of each entry."""

    def select_roots(self, names: Iterable[str], *, all_overloads: bool = False) -> Selection:
        """Select the operators that a model calls, from a form that has no `kernel_metadata`."""
        entry = SelectionEntry(
            is_used_for_training=False, include_all_overloads=all_overloads, inputs=self.inputs
        )
        operators = dict.fromkeys(names, entry)
        all_dtypes = self.runtime.uses_kernel_metadata and bool(operators)
        return Selection(operators=operators, include_all_non_op_selectives=all_dtypes)

    def select_kernels(self, kernel_keys: Mapping[str, frozenset[str]]) -> Selection:
        """Select operators as roots, each with its ExecuTorch kernel keys."""
        return replace(self.select_roots(kernel_keys), et_kernel_metadata=kernel_keys)

    def finish(self, form: InputForm, selection: Selection, notes: Sequence[str] = ()) -> SelectionInput:
        """Make the input, with the problems found so far and what the runtime has to say of it."""
        notes = [*self.runtime.input_notes(form, selection), *notes]
        selection = self.runtime.adapt(selection, self.label)
        if replace(selection, debug_info=frozenset()) == Selection():
            notes.append("selects nothing. Is it cut short?")
        problems = tuple(dict.fromkeys(self.problems))
        return SelectionInput(self.label, form, selection, self.file, problems, tuple(notes), self.lines.get)
