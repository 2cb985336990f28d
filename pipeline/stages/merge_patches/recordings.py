"""Run the variant's model in a new process, patched one way or another, and compare two such runs."""

from __future__ import annotations

import filecmp
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import ProbeError
from ...files import observed
from ...wording import count, listing
from ..model import model_spec
from ..protocol import StageContext

EVERYTHING = ("outputs", "gradients", "operators")


@dataclass(frozen=True)
class Tolerance:
    """For `torch.testing.assert_close`. `None` is its default for the dtype."""

    rtol: float | None = None
    atol: float | None = None


@dataclass(frozen=True)
class Reference:
    """Something that still holds a target's original after late monkey patching."""

    kind: str
    place: str
    target: str
    mended: bool


@dataclass(kw_only=True)
class Recording:
    name: str
    """For messages: `baked`, `monkey-patched`, `unpatched`."""
    path: Path
    error: str | None = None
    """The traceback, if the model did not run."""
    operators: list[str] = field(default_factory=list)
    only_at_first: list[str] = field(default_factory=list)
    """Baked source may import a patch at its first use, and those operators are no difference."""
    outputs: int = 0
    gradients: int = 0
    has_values: bool = True
    not_numbers: list[str] = field(default_factory=list)
    reached: dict[int, bool | None] = field(default_factory=dict)
    """By place in the monkey-patching plan."""
    references: list[Reference] = field(default_factory=list)
    used_at_import: list[str] = field(default_factory=list)
    """The targets whose original ran, or may have been read, before the monkey patches were in place."""


@dataclass(frozen=True)
class Difference:
    group: str
    """`outputs`, `gradients`, `operators`, or `error` if either model did not run."""
    name: str
    how: str
    gap: float | None = None
    """The largest absolute difference. It may vary between machines, so it stays out of stage files."""

    def describe(self, *, measured: bool) -> str:
        if self.gap is None:
            return f"{self.name}: {self.how}"
        return f"{self.name} differs" + (f" by up to {self.gap:.3g}" if measured else "")


def describe(differences: Sequence[Difference], *, measured: bool = True, separator: str = "; ") -> str:
    """Of outputs and of gradients, which can be thousands, only the first is spelt out."""
    parts = []
    for group in ("outputs", "gradients"):
        if found := [each.describe(measured=measured) for each in differences if each.group == group]:
            parts.append(
                found[0] + (f" (and {count(len(found) - 1, 'more ' + group[:-1])})" if found[1:] else "")
            )
    parts += [
        each.describe(measured=measured) for each in differences if each.group in ("operators", "error")
    ]
    return separator.join(parts)


class Recorder:
    def __init__(self, context: StageContext) -> None:
        self._context = context

    def record(
        self,
        name: str,
        *,
        plan: Mapping[str, Any] | None = None,
        overlay: Path | None = None,
        mend: bool | list[str] | None = None,
    ) -> Recording:
        """The model under a monkey-patching `plan`, on an `overlay`, or unpatched.

        A plan may be `{"call": "package.function"}`, for a function that does its own patching.
        """
        self._context.progress(f"running the {name} model")
        path = Path(tempfile.mkdtemp(dir=self._context.scratch), "values.pt")
        request = {
            "model": model_spec(self._context, plan),
            "path": str(path),
            "mend": mend,
            "repeat": bool(overlay),
        }
        try:
            answer = self._context.probe("compare.recording.record", request, overlay=overlay)
        except ProbeError as error:
            # The overlay will have moved by the time that anyone reads the traceback.
            text = str(error).replace(f"{overlay}/", "overlay/") if overlay else str(error)
            return Recording(name=name, path=path, error=text)
        answer["reached"] = dict(answer["reached"])
        answer["references"] = [Reference(**each) for each in answer.get("references", [])]
        return Recording(name=name, path=path, **answer)

    def compare(
        self,
        actual: Recording,
        expected: Recording,
        tolerance: Tolerance | None = None,
        groups: Sequence[str] = EVERYTHING,
    ) -> list[Difference]:
        """Empty if the two agree in `groups`."""
        if failed := [each for each in (actual, expected) if each.error]:
            return [Difference("error", f"the {each.name} model fails", _headline(each)) for each in failed]
        differences = self._values(actual, expected, tolerance or Tolerance(), groups)
        for one, other in ((actual, expected), (expected, actual)) if "operators" in groups else ():
            if extra := sorted(set(one.operators) - {*other.operators, *one.only_at_first}):
                differences.append(
                    Difference("operators", f"only the {one.name} model calls", listing(extra))
                )
        return differences

    def _values(
        self, actual: Recording, expected: Recording, tolerance: Tolerance, groups: Sequence[str]
    ) -> list[Difference]:
        # Equal bytes are the usual case, and need no further process.
        if filecmp.cmp(actual.path, expected.path, shallow=False):
            return []
        paths = {"actual": str(actual.path), "expected": str(expected.path)}
        # The recordings are no inputs of the stage.
        with observed.unobserved():
            found = self._context.probe(
                "compare.values.compare", {**paths, **vars(tolerance), "groups": groups}
            )
        return [Difference(**each) for each in found]


def _headline(recording: Recording) -> str:
    return (recording.error or "").partition("\n")[0]
