"""Check the names in selections against the operators and kernels of the target."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

from ..errors import KilnError, Problem
from ..ops import Catalog, diagnose, is_optional
from ..wording import count, listing
from .executorch import PRIM_OPERATORS
from .names import from_dotted
from .readers import Input
from .selection import Selection

Kind = Literal["unknown_operator", "unknown_namespace", "missing_kernel"]
Kernels = Mapping[str, Sequence[str]]

# A search for the nearest name takes milliseconds, and a broken file may hold thousands of names.
_MOST_SUGGESTIONS = 100
_ADD_LIBRARY = "Add the library that has it to `merge_selective.kernel_libraries`."
_ADD_IMPORT = "Add the module that registers it to `imports`, or the name to `optional_ops`."
_OTHER_TORCH = (
    "If it is of another torch, add it to `optional_ops`, or set `merge_selective.unknown_operator=warn`."
)
_EXECUTORCH_NAMESPACES = ("executorch_prim", "dim_order_ops", "et_copy")


@dataclass(frozen=True)
class Finding:
    kind: Kind
    operator: str
    problem: Problem


@dataclass
class Verdict:
    findings: list[Finding] = field(default_factory=list)
    overloads: dict[str, list[str]] = field(default_factory=dict)
    """libtorch: the target's overloads of each family that is selected whole."""
    kernels: dict[str, list[str]] = field(default_factory=dict)
    """ExecuTorch: the keys of the library kernels that serve each operator."""


def check_libtorch(
    selection: Selection, catalog: Catalog, *, inputs: Sequence[Input] = (), optional: Sequence[str] = ()
) -> Verdict:
    """`inputs` are those that were merged, to say where a name stands. `optional` names may be absent."""
    check = _Check(catalog, inputs, optional)
    for name, entry in sorted(selection.operators.items()):
        family = catalog.overloads(name) if entry.include_all_overloads and "." not in name else []
        if name.startswith("higher_order::"):
            message = f"'{name}' exists only in Python, so no runtime has it"
            check.report("unknown_operator", name, message, "Select the operators that it calls.")
        elif family:
            check.verdict.overloads[name] = [each.name for each in family]
        elif name not in catalog:
            check.unknown(name)
    return check.verdict


def check_executorch(
    selection: Selection,
    catalog: Catalog,
    kernels: Kernels | None,
    *,
    inputs: Sequence[Input] = (),
    optional: Sequence[str] = (),
) -> Verdict:
    """`kernels` has the keys of each operator in the kernel libraries. Without it, only names are checked."""
    check = _Check(catalog, inputs, optional)
    for name in sorted(selection.operators.keys() - PRIM_OPERATORS):
        if kernels is not None and name in kernels:
            check.covered(selection, name, kernels[name])
        elif _is_libtorch_name(name, catalog) or (kernels is not None and name in catalog):
            check.no_kernel(name, kernels)
        elif name not in catalog:
            check.unknown_to_executorch(name, kernels)
    return check.verdict


def _is_libtorch_name(name: str, catalog: Catalog) -> bool:
    exists = name in catalog or bool(catalog.overloads(name))
    return exists and not _writes_to_argument(name, catalog)


def _writes_to_argument(name: str, catalog: Catalog) -> bool:
    """ExecuTorch's kernels allocate nothing, so each is an out variant or works in place."""
    operator = catalog.get(name)
    return operator is not None and "!" in operator.schema


class _Check:
    def __init__(self, catalog: Catalog, inputs: Sequence[Input], optional: Sequence[str]) -> None:
        self.catalog, self.optional = catalog, optional
        self.inputs = sorted(inputs, key=lambda each: each.label)
        self.verdict = Verdict()
        self.suggestions = 0

    def report(self, kind: Kind, name: str, message: str, fix: str | None) -> None:
        askers = [each for each in self.inputs if name in each.selection.operators]
        if len(askers) > 1:
            message += f" (also in {listing((each.label for each in askers[1:]), 3)})"
        file, line = (askers[0].file, askers[0].line_of(name)) if askers else (None, None)
        self.verdict.findings.append(Finding(kind, name, Problem(message, file, line, fix)))

    def unknown(self, name: str) -> None:
        if is_optional(name, self.optional):
            return
        namespace, version = name.partition("::")[0], self.catalog.torch_version
        hint, is_typo = self._hint(name)
        if namespace in self.catalog.namespaces:
            fix = hint if is_typo else f"{hint} {_OTHER_TORCH}".lstrip()
            self.report("unknown_operator", name, f"torch {version} has no operator '{name}'", fix)
        elif namespace in _EXECUTORCH_NAMESPACES:
            message = f"'{name}' is an operator of ExecuTorch, which libtorch does not have"
            self.report("unknown_namespace", name, message, "Set `runtime: executorch`, or remove it.")
        else:
            message = f"'{name}' is not checked: the namespace '{namespace}' is not installed here"
            fix = hint if is_typo else f"{_ADD_IMPORT} {hint}".rstrip()
            self.report("unknown_namespace", name, message, fix)

    def unknown_to_executorch(self, name: str, kernels: Kernels | None) -> None:
        namespace = name.partition("::")[0]
        if namespace == "executorch_prim":
            fix = _did_you_mean(_siblings(name, PRIM_OPERATORS)) or "It may be of a newer ExecuTorch."
            self.report("unknown_operator", name, f"ExecuTorch has no primitive '{name}'", fix)
        elif namespace == "aten":
            self.unknown(name)
        # Other namespaces get their out variants from ExecuTorch, so torch cannot judge them.
        elif (
            kernels is None
            and namespace not in _EXECUTORCH_NAMESPACES
            and not is_optional(name, self.optional)
        ):
            message = f"'{name}' is not checked: it is not installed here"
            self.report("unknown_namespace", name, message, _ADD_LIBRARY)
        # Whatever may be absent from this torch must still have a kernel on the device.
        if kernels is not None:
            self.no_kernel(name, kernels)

    def no_kernel(self, name: str, kernels: Kernels | None) -> None:
        if kernels is None:
            family = (each.name for each in self.catalog.overloads(name.partition(".")[0]))
            siblings = [each for each in family if "." in each and _writes_to_argument(each, self.catalog)]
        else:
            siblings = _siblings(name, [*kernels, *PRIM_OPERATORS])
        if _is_libtorch_name(name, self.catalog):
            message = f"'{name}' has no ExecuTorch kernel: it is a name for libtorch, not an out variant"
            export = "the .pte file, as export gives operators other names and splits many up."
            fix = f"{_did_you_mean(siblings)} Better, select {export}" if siblings else f"Select {export}"
        else:
            message = f"'{name}' has no kernel in the kernel libraries"
            close = siblings or self._nearest_kernel(name, kernels or {})
            fix = f"{_ADD_LIBRARY} The libraries have {listing(close)}." if close else _ADD_LIBRARY
        self.report("missing_kernel", name, message, fix)

    def covered(self, selection: Selection, name: str, available: Sequence[str]) -> None:
        try:
            self.verdict.kernels[name] = selection.et_get_selected_kernels(name, available)
        except KilnError as error:
            fix = f"The libraries have {count(len(available), 'kernel')} for it: {listing(available)}."
            self.report("missing_kernel", name, str(error), fix)

    def _nearest_kernel(self, name: str, kernels: Kernels) -> list[str]:
        return get_close_matches(name, kernels, n=1, cutoff=0.9) if self._may_suggest() else []

    def _hint(self, name: str) -> tuple[str, bool]:
        """A question that names the nearest operator, and whether that is very likely the one meant."""
        if not self._may_suggest():
            return "", False
        # Elsewhere a bare name means the whole family, so `diagnose` would see nothing wrong with it.
        is_family = "." not in name and bool(self.catalog.overloads(name))
        found = diagnose(f"{name}.default" if is_family else name, self.catalog)
        if found.nearest is None:
            return "", False
        hint = _did_you_mean([from_dotted(found.nearest.replace("::", "."))])
        if is_family:
            return f"{hint} For all its overloads, set `include_all_overloads: true`.", True
        return hint, found.cause == "spelling"

    def _may_suggest(self) -> bool:
        self.suggestions += 1
        return self.suggestions <= _MOST_SUGGESTIONS


def _siblings(name: str, others: Iterable[str]) -> list[str]:
    packet = name.partition(".")[0]
    return sorted(each for each in others if each.partition(".")[0] == packet)


def _did_you_mean(names: Sequence[str]) -> str:
    return f"Did you mean {' or '.join(map(repr, names[:4]))}?" if names else ""
