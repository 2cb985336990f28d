"""Who needs an operator, in a run or in each job of a sweep."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError, Problem, nearest
from ..formats.document import FORMAT
from ..formats.ops import OperatorUse, SavedOperator
from ..formats.stack import StackFrame
from ..ops import Catalog, Operator, is_optional
from ..ops.matcher import match_operators, split_name
from ..ops.names import ParsedName, parse_name
from .folders import Run, is_sweep, read_run, read_sweep
from .operator_index import JoinedOperator, family_of, join_operators, selected_by_name
from .phrases import place, why_no_files


@dataclass(kw_only=True)
class Need:
    """One operator in one run."""

    name: str
    schema: str
    needed: bool
    """False if only the save list names it."""
    root: bool
    modes: list[str]
    calls: int
    dtypes: list[str]
    inside: list[str]
    """The root operators whose kernels call it."""
    origins: dict[str, list[str]]
    """By kind: `patch`, `config`, `file`, `selection`, `module` or `graph`."""
    patches: list[dict[str, str]]
    """The `patch`, `target` and `manifest` line of each patch among the origins."""
    saved_by: list[str]
    selection_flags: list[str] | None
    family: str | None
    """The entry of the selection that stands for all its overloads."""
    inductor: dict[str, Any] | None
    backend: dict[str, Any] | None = None
    """If one was checked: its `name`, whether it `has` this kernel, and the `missing` ones behind it."""
    exported_at: list[dict[str, Any]] = field(default_factory=list)
    """The user's lines that an operator of `model.pte` comes from."""


@dataclass(kw_only=True)
class RunAnswer:
    """What one run has for the query."""

    name: str
    """The variant's, or in a sweep the job's."""
    operators: list[Need] = field(default_factory=list)
    selects_all: bool = False
    notes: list[str] = field(default_factory=list)
    searched: bool = True
    """False if the run recorded no operators at all."""

    @property
    def needed(self) -> bool:
        """Whether anything calls or selects a matching operator."""
        return any(need.needed for need in self.operators)


@dataclass(kw_only=True)
class Explanation:
    """The answer of `why`."""

    query: str
    kind: str
    """`run` or `sweep`."""
    folder: str
    runs: list[RunAnswer]
    nearest: list[str]
    """If nothing matches: the other overloads of that name, or else those of the most similar one."""

    @property
    def found(self) -> bool:
        """Whether any run has a matching operator, or selects them all."""
        return any(run.operators or run.selects_all for run in self.runs)

    def to_json(self) -> dict[str, Any]:
        """Give what `why --json` prints."""
        return {"format": FORMAT, "found": self.found, **asdict(self)}


def explain(query: str, folder: Path) -> Explanation:
    """Look an operator up in a run, or in each job of a sweep."""
    spelling = parse_name(query)
    if spelling is None:
        fix = "Write it like aten::add.Tensor, aten.mm.default, mm or 'aten.*softmax*'."
        raise InputError(Problem(f"'{query}' is not an operator's name", fix=fix))
    runs = _runs(folder)
    known = {name: _known_operators(run) for name, run in runs.items() if run}
    # One catalog for all the jobs, so that a spelling means the same in each.
    catalog = Catalog(map(Operator, {name for operators in known.values() for name in operators}), "")
    wanted = _matches(spelling, catalog)
    answers = []
    for name, run in runs.items():
        if run is None:
            answers.append(RunAnswer(name=name, notes=["it was not started"], searched=False))
        else:
            answers.append(_answer(name, run, _look_up(wanted, known[name]), query))
    if not any(answer.searched for answer in answers):
        reasons = "; ".join(dict.fromkeys(note for answer in answers for note in answer.notes))
        raise InputError(f"{files.show(folder)} records no operators: {reasons or 'it has no job'}")
    kind = "sweep" if is_sweep(folder) else "run"
    explanation = Explanation(query=query, kind=kind, folder=files.show(folder), runs=answers, nearest=[])
    if not any(answer.operators for answer in answers):
        explanation.nearest = _nearest(spelling, catalog)
    return explanation


def _runs(folder: Path) -> dict[str, Run | None]:
    if not is_sweep(folder):
        run = read_run(folder)
        return {run.record.variant: run}
    sweep = read_sweep(folder)
    started = {name: read_run(path) for name, path in sweep.job_folders().items()}
    return {job.name: started.get(job.name) for job in sweep.record.jobs}


def _saved_operators(run: Run) -> list[SavedOperator]:
    return run.ops.checkpoint.save_ops if run.ops else []


def _exported_places(run: Run) -> dict[str, list[StackFrame]]:
    return run.ops.export.places if run.ops and run.ops.export else {}


def _known_operators(run: Run) -> dict[str, JoinedOperator]:
    """Those of the report's table, those that a family stands for, the save list and a device's kernels."""
    known = join_operators(run.ops, run.selection, run.registry)
    selected = selected_by_name(run.selection)
    members = [name for entry in selected.values() for name in entry.overloads or ()]
    saved = [operator.name for operator in _saved_operators(run)]
    kernels = []
    if run.backend:
        missing = [name for kernel in run.backend.missing for name in (kernel.name, *kernel.through)]
        kernels = [*run.backend.used, *missing]
    for name in (*members, *saved, *kernels, *_exported_places(run)):
        known.setdefault(name, JoinedOperator(name, family=family_of(name, selected)))
    return known


def _matches(spelling: ParsedName, catalog: Catalog) -> set[str]:
    if names := {operator.name for operator in match_operators(spelling, catalog)}:
        return names
    # A family selects an overload even where the run does not list its members.
    namespace, base, overload = split_name(spelling, catalog)
    if overload in (None, "default") or spelling.is_pattern:
        return set()
    return {f"{namespace}::{base}.{overload}"}


def _look_up(wanted: Collection[str], known: dict[str, JoinedOperator]) -> dict[str, JoinedOperator]:
    """The operators wanted, as far as this run has them, directly or through a family."""
    entries = {name: operator.selected for name, operator in known.items() if operator.selected}
    found = {}
    for name in wanted:
        family = family_of(name, entries)
        if name in known:
            found[name] = known[name]
        elif family and family.overloads is None:
            found[name] = JoinedOperator(name, family=family)
    # A family stands for its members, but for those that have reasons of their own.
    for name, operator in known.items():
        if operator.family and operator.family.name in wanted:
            if operator.use or operator.selected:
                found[name] = operator
            else:
                found.pop(name, None)
    return found


def _answer(name: str, run: Run, found: dict[str, JoinedOperator], query: str) -> RunAnswer:
    return RunAnswer(
        name=name,
        operators=[_need(found[key], run) for key in sorted(found)],
        selects_all=run.selection is not None and run.selection.include_all_operators,
        notes=_notes(run, query),
        searched=bool(run.ops or run.selection or run.registry),
    )


def _notes(run: Run, query: str) -> list[str]:
    """What the answer cannot include. A stage that the user left out is no surprise, unless all are."""
    documents = {"resolve_ops": run.ops, "merge_selective": run.selection, "emit_registry": run.registry}
    absent = [stage for stage, document in documents.items() if document is None]
    asked = [stage for stage in absent if stage in run.record.stages]
    if len(absent) == len(documents):
        if error := (run.record.error or "").partition("\n")[0]:
            return [error]
        return [why_no_files(run, stage) for stage in asked or absent]
    notes = [why_no_files(run, stage) for stage in asked]
    if run.ops:
        for entry in run.ops.absent:
            if is_optional(entry.name, [query]) or is_optional(query, [entry.name]):
                notes.append(f"{entry.origin} names {entry.name}, which is optional and absent here")
    return notes


def _need(operator: JoinedOperator, run: Run) -> Need:
    origins = operator.origins()
    use = operator.use or OperatorUse(name=operator.name, root=False)
    saved = [entry for entry in _saved_operators(run) if entry.name == operator.name]
    backend = _backend(operator.name, run)
    exported_at = [asdict(frame) for frame in _exported_places(run).get(operator.name, ())]
    return Need(
        name=operator.name,
        schema=operator.schema,
        needed=bool(origins or operator.flags is not None or backend or exported_at),
        root=operator.root,
        modes=use.modes,
        calls=use.count,
        dtypes=use.dtypes,
        inside=use.inside,
        origins=origins,
        patches=_patches(origins.get("patch", []), run),
        saved_by=[origin.name for entry in saved for origin in entry.origins],
        selection_flags=operator.flags,
        family=operator.family.name if operator.family else None,
        inductor=_inductor(operator),
        backend=backend,
        exported_at=exported_at,
    )


def _backend(name: str, run: Run) -> dict[str, Any] | None:
    if run.backend is None:
        return None
    missing = [asdict(kernel) for kernel in run.backend.missing if name in (kernel.name, *kernel.through)]
    if not missing and name not in run.backend.used:
        return None
    return {"name": run.backend.backend, "has": name in run.backend.used, "missing": missing}


def _patches(names: list[str], run: Run) -> list[dict[str, str]]:
    if not names or run.patches is None:
        return []
    return [
        {"patch": entry.patch, "target": entry.target, "manifest": place(entry.manifest, entry.manifest_line)}
        for entry in run.patches.patches
        if entry.patch in names and entry.status != "inactive"
    ]


def _inductor(operator: JoinedOperator) -> dict[str, Any] | None:
    verdict = operator.verdict
    if verdict is None:
        return None
    return {"status": verdict.status.value, "advice": verdict.advice, "places": operator.graph_places()}


def _nearest(spelling: ParsedName, catalog: Catalog) -> list[str]:
    """By the base name alone: a shared `aten::` would make any two names look alike."""
    bases = {operator.base for operator in catalog}
    candidates = (split_name(spelling, catalog)[1], *reversed(spelling.parts))
    base = next((candidate for candidate in candidates if candidate in bases), None)
    base = base or nearest(candidates[0], bases) or nearest(spelling.parts[0], bases)
    return [operator.name for operator in catalog if operator.base == base]
