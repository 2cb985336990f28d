"""What changed from one run to another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .. import files
from ..formats.document import FORMAT
from .changes import FactChanges
from .documents import backend, checkpoint, config, graph_breaks, operators, own_stages, patches, record
from .folders import Run

_PARTS = {
    "outcome": record.diff_outcome,
    "config": config.diff,
    "inputs": record.diff_inputs,
    "versions": record.diff_versions,
    "operators": operators.diff,
    "patches": patches.diff,
    "checkpoint": checkpoint.diff,
    "graph_breaks": graph_breaks.diff,
    "recompiles": graph_breaks.diff_recompiles,
    "outputs": record.diff_outputs,
}
_OTHER_KEYS = ("format", "a", "b", "same")


@dataclass(kw_only=True)
class Comparison:
    """The differences between two runs, part by part."""

    a: dict[str, str]
    """The earlier run's `id`, `variant`, `status` and `folder`."""
    b: dict[str, str]
    parts: dict[str, FactChanges]

    @property
    def same(self) -> bool:
        """Whether no part lists a change."""
        return not any(self.parts.values())

    def to_json(self) -> dict[str, Any]:
        """Give what `diff --json` prints."""
        parts = {name: vars(changes) for name, changes in self.parts.items()}
        return {"format": FORMAT, "a": self.a, "b": self.b, "same": self.same, **parts}


def compare(a: Run, b: Run) -> Comparison:
    """Compare every part of two runs, and the facts of each stage that gives some."""
    parts = {name: diff(a, b) for name, diff in _PARTS.items()}
    if a.backend or b.backend:
        parts["backend"] = backend.diff(a, b)
    for stage, changes in own_stages.diff(a, b).items():
        name = stage
        while name in parts or name in _OTHER_KEYS:
            name += "_facts"
        parts[name] = changes
    return Comparison(a=_identity(a), b=_identity(b), parts=parts)


def _identity(run: Run) -> dict[str, str]:
    return {
        "id": run.record.id,
        "variant": run.record.variant,
        "status": run.record.status,
        "folder": files.show(run.path),
    }
