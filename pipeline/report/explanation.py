"""Who needs an operator, in a run or in each job of a sweep."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import files
from ..errors import InputError, Problem, nearest
from ..ops import Catalog, is_optional
from ..ops import Operator as CatalogEntry
from ..ops.matching import match, split
from ..ops.spelling import Spelling, parse
from .folders import Run, is_sweep, read_run, read_sweep
from .operators import Operator, family_of, join_operators
from .phrases import frame_place, place, why_no_files

_STAGES = ("resolve_ops", "merge_selective", "emit_registry")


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


@dataclass(kw_only=True)
class RunAnswer:
    name: str
    """The variant's, or in a sweep the job's."""
    operators: list[Need] = field(default_factory=list)
    selects_all: bool = False
    notes: list[str] = field(default_factory=list)
    searched: bool = True
    """False if the run recorded no operators at all."""

    @property
    def needed(self) -> bool:
        return any(each.needed for each in self.operators)


@dataclass(kw_only=True)
class Explanation:
    query: str
    kind: str
    """`run` or `sweep`."""
    folder: str
    runs: list[RunAnswer]
    nearest: list[str]
    """If nothing matches: the other overloads of that name, or else those of the most similar one."""

    @property
    def found(self) -> bool:
        return any(each.operators or each.selects_all for each in self.runs)

    def to_json(self) -> dict[str, Any]:
        return {"format": 1, "found": self.found, **asdict(self)}


def explain(query: str, folder: Path) -> Explanation:
    spelling = parse(query)
    if spelling is None:
        fix = "Write it like aten::add.Tensor, aten.mm.default, mm or 'aten.*softmax*'."
        raise InputError(Problem(f"'{query}' is not an operator's name", fix=fix))
    runs = _runs(folder)
    known = {name: _known_operators(run) for name, run in runs.items() if run}
    # One catalog for all the jobs, so that a spelling means the same in each.
    catalog = Catalog(map(CatalogEntry, {name for each in known.values() for name in each}), "")
    wanted = _matches(spelling, catalog)
    answers = [
        _answer(name, run, _look_up(wanted, known[name]), query)
        if run
        else RunAnswer(name=name, notes=["it was not started"], searched=False)
        for name, run in runs.items()
    ]
    if not any(each.searched for each in answers):
        reasons = "; ".join(dict.fromkeys(note for each in answers for note in each.notes))
        raise InputError(f"{files.show(folder)} records no operators: {reasons or 'it has no job'}")
    return Explanation(
        query=query,
        kind="sweep" if is_sweep(folder) else "run",
        folder=files.show(folder),
        runs=answers,
        nearest=[] if any(each.operators for each in answers) else _nearest(spelling, catalog),
    )


def _runs(folder: Path) -> dict[str, Run | None]:
    if not is_sweep(folder):
        run = read_run(folder)
        return {run.record["variant"]: run}
    sweep = read_sweep(folder)
    started = {name: read_run(path) for name, path in sweep.job_folders().items()}
    return {job["name"]: started.get(job["name"]) for job in sweep.record["jobs"]}


def _known_operators(run: Run) -> dict[str, Operator]:
    """Those of the report's table, those that a family stands for, and those on the save list."""
    known = join_operators(run.ops, run.selection, run.registry)
    selected = {each["name"]: each for each in run.selection["operators"]} if run.selection else {}
    members = [name for each in selected.values() for name in each.get("overloads", ())]
    saved = [each["name"] for each in run.ops["checkpoint"]["save_ops"]] if run.ops else []
    for name in (*members, *saved):
        known.setdefault(name, Operator(name, family=family_of(name, selected)))
    return known


def _matches(spelling: Spelling, catalog: Catalog) -> set[str]:
    if names := {each.name for each in match(spelling, catalog)}:
        return names
    # A family selects an overload even where the run does not list its members.
    namespace, base, overload = split(spelling, catalog)
    is_exact = overload not in (None, "default") and not spelling.is_pattern
    return {f"{namespace}::{base}.{overload}"} if is_exact else set()


def _look_up(wanted: Collection[str], known: dict[str, Operator]) -> dict[str, Operator]:
    """The operators wanted, as far as this run has them, directly or through a family."""
    entries = {name: each.selected for name, each in known.items() if each.selected}
    found = {}
    for name in wanted:
        family = family_of(name, entries)
        if name in known:
            found[name] = known[name]
        elif family and "overloads" not in family:
            found[name] = Operator(name, family=family)
    # A family stands for its members, but for those that have reasons of their own.
    for name, each in known.items():
        if each.family and each.family["name"] in wanted:
            if each.use or each.selected:
                found[name] = each
            else:
                found.pop(name, None)
    return found


def _answer(name: str, run: Run, found: dict[str, Operator], query: str) -> RunAnswer:
    return RunAnswer(
        name=name,
        operators=[_need(found[key], run) for key in sorted(found)],
        selects_all=bool(run.selection and run.selection["include_all_operators"]),
        notes=_notes(run, query),
        searched=bool(run.ops or run.selection or run.registry),
    )


def _notes(run: Run, query: str) -> list[str]:
    """What the answer cannot include. A stage that the user left out is no surprise, unless all are."""
    documents = dict(zip(_STAGES, (run.ops, run.selection, run.registry), strict=True))
    absent = [stage for stage, document in documents.items() if document is None]
    asked = [stage for stage in absent if stage in run.record["stages"]]
    if len(absent) == len(_STAGES):
        error = (run.record["error"] or "").partition("\n")[0]
        return [error] if error else [why_no_files(run, stage) for stage in asked or absent]
    notes = [why_no_files(run, stage) for stage in asked]
    for each in run.ops["absent"] if run.ops else []:
        if is_optional(each["name"], [query]) or is_optional(query, [each["name"]]):
            notes.append(f"{each['origin']} names {each['name']}, which is optional and absent here")
    return notes


def _need(operator: Operator, run: Run) -> Need:
    use, origins = operator.use, operator.origins()
    save_ops = run.ops["checkpoint"]["save_ops"] if run.ops else []
    patches = [
        {"patch": x["patch"], "target": x["target"], "manifest": place(x["manifest"], x["manifest_line"])}
        for x in (run.patches["patches"] if "patch" in origins and run.patches else [])
        if x["patch"] in origins["patch"] and x["status"] != "inactive"
    ]
    return Need(
        name=operator.name,
        schema=operator.schema,
        needed=bool(origins or operator.flags is not None),
        root=operator.root,
        modes=operator.modes,
        calls=use["count"] if use else 0,
        dtypes=use["dtypes"] if use else [],
        inside=use["inside"] if use else [],
        origins=origins,
        patches=patches,
        saved_by=[origin["name"] for x in save_ops if x["name"] == operator.name for origin in x["origins"]],
        selection_flags=operator.flags,
        family=operator.family["name"] if operator.family else None,
        inductor=_inductor(operator),
    )


def _inductor(operator: Operator) -> dict[str, Any] | None:
    if (verdict := operator.verdict) is None:
        return None
    places = dict.fromkeys(frame_place(frame) for nodes in verdict["uses"] for frame in nodes["places"])
    return {"status": verdict["status"], "advice": verdict["advice"], "places": list(places)}


def _nearest(spelling: Spelling, catalog: Catalog) -> list[str]:
    """By the base name alone: a shared `aten::` would make any two names look alike."""
    bases = {each.base for each in catalog}
    candidates = (split(spelling, catalog)[1], *reversed(spelling.parts))
    base = next((each for each in candidates if each in bases), None)
    base = base or nearest(candidates[0], bases) or nearest(spelling.parts[0], bases)
    return [each.name for each in catalog if each.base == base]
