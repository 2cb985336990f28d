"""The check of a selection's names against the target, as far as all runtimes share it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import InputError, Problem
from ..ops import Catalog, diagnose, is_optional
from ..wording import listing
from .inputs import SelectionInput
from .names import from_dotted, namespace_of

FindingKind = Literal["unknown_operator", "unknown_namespace", "missing_kernel"]

LibraryEntry = dict[str, Any]
"""An item of a kernel library, as it is written there."""
KERNELS_NAME = "kernels.yaml"

# A search for the nearest name takes milliseconds, and a broken file may hold thousands of names.
_MOST_SUGGESTIONS = 100
_ADD_IMPORT = "Add the module that registers it to `imports`, or the name to `optional_ops`."
_OTHER_TORCH = (
    "If it is of another torch, add it to `optional_ops`, or set `merge_selective.unknown_operator=warn`."
)


@dataclass(frozen=True)
class SelectionFinding:
    """A selected operator that the target lacks."""

    kind: FindingKind
    operator: str
    problem: Problem


@dataclass
class SelectionCheck:
    """What the target has, and what it lacks, of a selection."""

    findings: list[SelectionFinding] = field(default_factory=list)
    overloads: dict[str, list[str]] = field(default_factory=dict)
    """libtorch: the target's overloads of each family that is selected whole."""
    kernels: dict[str, list[str]] = field(default_factory=dict)
    """ExecuTorch: the keys of the library kernels that serve each operator."""
    entries: dict[str, LibraryEntry] = field(default_factory=dict)
    """ExecuTorch: the libraries' entries for the selected operators."""
    unread: set[str] = field(default_factory=set)
    """ExecuTorch: the operators that are served by a library whose sources have not been read."""
    unread_release: str | None = None
    """ExecuTorch: the release that will be built, if its sources have not been read."""
    unchecked: list[str] = field(default_factory=list)
    """A warning for each part of the check that could not be made."""


@dataclass(frozen=True)
class SpellingHint:
    """A question that names the operator nearest to an unknown name."""

    question: str = ""
    is_likely: bool = False
    """Whether that is very likely the operator that was meant."""


class NameChecker:
    """Collects the findings of one check, each with the file and line that asked for the operator."""

    def __init__(self, catalog: Catalog, inputs: Sequence[SelectionInput], optional: Sequence[str]) -> None:
        self.catalog = catalog
        self.optional = optional
        self.inputs = sorted(inputs, key=lambda source: source.label)
        self.result = SelectionCheck()
        self._suggestions = 0

    def report(self, kind: FindingKind, name: str, message: str, fix: str | None) -> None:
        """Add a finding, at the first input that names the operator."""
        askers = [source for source in self.inputs if name in source.selection.operators]
        if len(askers) > 1:
            message += f" (also in {listing((source.label for source in askers[1:]), 3)})"
        if askers:
            problem = Problem(message, askers[0].file, askers[0].line_of(name), fix)
        else:
            problem = Problem(message, fix=fix)
        self.result.findings.append(SelectionFinding(kind, name, problem))

    def report_unknown(self, name: str) -> None:
        """Report a name that the catalog lacks, unless it is optional."""
        if is_optional(name, self.optional):
            return
        hint = self._spelling_hint(name)
        if namespace_of(name) not in self.catalog.namespaces:
            self.report_unknown_namespace(name, hint)
            return
        fix = hint.question
        if not hint.is_likely:
            fix = f"{fix} {_OTHER_TORCH}".lstrip()
        message = f"torch {self.catalog.torch_version} has no operator '{name}'"
        self.report("unknown_operator", name, message, fix)

    def report_unknown_namespace(self, name: str, hint: SpellingHint) -> None:
        """Report a name whose whole namespace the catalog lacks."""
        message = f"'{name}' is not checked: the namespace '{namespace_of(name)}' is not installed here"
        fix = hint.question
        if not hint.is_likely:
            fix = f"{_ADD_IMPORT} {fix}".rstrip()
        self.report("unknown_namespace", name, message, fix)

    def may_suggest(self) -> bool:
        """Count one search for a similar name, and say whether it is still within the limit."""
        self._suggestions += 1
        return self._suggestions <= _MOST_SUGGESTIONS

    def _spelling_hint(self, name: str) -> SpellingHint:
        if not self.may_suggest():
            return SpellingHint()
        # Elsewhere a bare name means the whole family, so `diagnose` would see nothing wrong with it.
        is_family = "." not in name and bool(self.catalog.overloads(name))
        diagnosis = diagnose(f"{name}.default" if is_family else name, self.catalog)
        if diagnosis.nearest is None:
            return SpellingHint()
        question = did_you_mean([from_dotted(diagnosis.nearest.replace("::", "."))])
        if is_family:
            return SpellingHint(f"{question} For all its overloads, set `include_all_overloads: true`.", True)
        return SpellingHint(question, diagnosis.cause == "spelling")


def did_you_mean(names: Sequence[str]) -> str:
    """Ask whether one of the first few of these names was meant."""
    return f"Did you mean {' or '.join(map(repr, names[:4]))}?"


def apply_policies(
    check: SelectionCheck, inputs: Sequence[SelectionInput], policies: Mapping[FindingKind, str]
) -> tuple[list[str], list[str]]:
    """Sort findings into warnings and failures, by the policy for their kind: `error`, `warn` or `ignore`.

    An unknown name that is an error is bad input. All bad input is raised at once, the inputs' own included.
    """
    warnings = [str(finding.problem) for finding in check.findings if policies[finding.kind] == "warn"]
    errors = [finding for finding in check.findings if policies[finding.kind] == "error"]
    without_kernel = [finding for finding in errors if finding.kind == "missing_kernel"]
    unknown = [finding for finding in errors if finding.kind != "missing_kernel"]

    problems = [problem for source in inputs for problem in source.problems]
    problems += [finding.problem for finding in unknown]
    if problems:
        # An operator that does not exist has no kernel either, which needs no second message.
        unknown_names = {finding.operator for finding in unknown}
        problems += [finding.problem for finding in without_kernel if finding.operator not in unknown_names]
        raise InputError(*sorted(problems, key=lambda problem: (problem.file or "", problem.line or 0)))
    return warnings, [str(finding.problem) for finding in without_kernel]
