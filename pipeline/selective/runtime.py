"""What a runtime is: all that differs between the targets of a selective build."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ..files import Project
from ..formats.pte import ExportedProgram, ExportSettings
from ..formats.request import ModelRequest
from ..ops import Catalog
from .inputs import InputForm, SelectionInput
from .selection import Selection
from .validation import SelectionCheck


@dataclass(frozen=True, kw_only=True)
class BuildTarget:
    """What a selection is checked against. The functions are costly, so a runtime calls them only at need."""

    catalog: Callable[[], Catalog]
    """Gives the operators of the model's torch."""
    optional_ops: Sequence[str]
    """Patterns for the names that the catalog may lack."""
    kernel_libraries: Sequence[str]
    """The libraries that will be linked, by name or by path in the project."""
    release: str | None = None
    """The release of the runtime that will be built, if it is not the installed one."""
    project: Project
    import_roots: Callable[[], list[Path]]
    """Gives the folders where the model's packages are installed."""


@dataclass(frozen=True, kw_only=True)
class ProgramExport:
    """How a model becomes the program that a runtime runs."""

    file_name: str
    progress: str
    """What to tell the user meanwhile."""
    request: Callable[[Path, ExportSettings], ModelRequest[ExportedProgram]]
    """Makes the probe's request to write the program to a path."""


class Runtime(ABC):
    """A library that runs models, and that can be built with only some of its operators."""

    name: ClassVar[str]
    """As `variant.runtime` gives it."""
    has_legacy_allow_lists: ClassVar[bool] = False
    """Whether a name in a plain list selects all of the operator's overloads."""
    uses_kernel_metadata: ClassVar[bool] = False
    """Whether it keeps only the dtypes in `kernel_metadata`, so that an input without any must keep all."""
    runs_torchscript: ClassVar[bool] = False
    """Whether it loads a model's TorchScript form, which calls operators of its own."""
    export: ClassVar[ProgramExport | None] = None
    """`None` if it calls the same operators as the model does in Python."""

    def adapt(self, selection: Selection, label: str | None = None) -> Selection:
        """Add what the runtime needs of every selection. `label` names the input that asks for it."""
        return selection

    def input_notes(self, form: InputForm, selection: Selection) -> list[str]:
        """Say what a user should know about giving this input to this runtime."""
        return []

    def selection_notes(self, selection: Selection) -> list[str]:
        """Say what a user should know about building with this merged selection."""
        return []

    def summary_details(self, selection: Selection) -> list[str]:
        """Give the figures that follow the number of operators in the stage's summary."""
        return []

    @abstractmethod
    def check(
        self,
        selection: Selection,
        target: BuildTarget,
        *,
        own_inputs: Sequence[SelectionInput],
        file_inputs: Sequence[SelectionInput],
    ) -> SelectionCheck:
        """Check that the target has what is selected.

        The selection is the merge of `own_inputs`, from the variant's model and `ops`, and `file_inputs`.
        """

    @abstractmethod
    def build_files(self, selection: Selection, check: SelectionCheck) -> dict[str, str]:
        """Return the text of each file that only this runtime's builds take, by its path in the output."""
