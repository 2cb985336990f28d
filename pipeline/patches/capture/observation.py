"""Capture by running: call the user's patching function in the probe, and write down what it changed."""

from __future__ import annotations

import ast
import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...errors import InputError, Problem
from ...formats import codec
from ...formats.capture import (
    CapturedTarget,
    ChangesRequest,
    ControlRequest,
    Patcher,
    PatcherChanges,
    SurveyRequest,
)
from ...formats.request import Answer, Request, answer_type
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError
from ..conditions.syntax import is_dotted_name
from ..patch import Patch
from .findings import Findings


class AskProbe(Protocol):
    """Runs one of the probe's jobs in a new process."""

    def __call__(self, request: Request[Answer], /) -> Answer: ...


@dataclass(kw_only=True)
class PatcherFindings(Findings):
    """What a run of the patching function amounts to."""

    patcher: Patcher
    """How to run it again, with the packages that were watched."""
    glue: str | None = None
    """The source of a module that some records name, for patches that had no importable name."""
    places: dict[str, list[str]] = field(default_factory=dict)
    """For each target, all that the function changed for its sake."""
    missed: list[str] = field(default_factory=list)
    """The places of `left_out`."""
    on_import: list[str] = field(default_factory=list)
    """The targets that importing the port patches, before any call."""

    def leave_out(self, target: str, reason: str) -> None:
        """Drop a target's records, and say why."""
        self.patches = [patch for patch in self.patches if patch.target != target]
        self.left_out.append(Problem(f"{target}: {reason}"))
        self.missed += self.places.pop(target, [target])


def function_name(call: str) -> str:
    """Give the dotted name in `package.function` or `package.function(arguments)`, or raise `InputError`."""
    name, bracket, rest = call.partition("(")
    name = name.strip().replace(":", ".", 1)
    if not is_dotted_name(name) or (bracket and not _is_one_call(f"f({rest}")):
        fix = "Write package.module.function. To read files without running them, use `--from-source`."
        raise InputError(Problem(f"{call!r} is not a function to call", fix=fix))
    return name


def _is_one_call(text: str) -> bool:
    try:
        node = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name)


def glue_name(stem: str) -> str:
    """Name the generated module that goes with a manifest."""
    return re.sub(r"\W|^(?=\d)", "_", f"{stem}_glue", flags=re.ASCII)


def observe(
    job: Callable[[str, Mapping[str, Any]], Any],
    call: str,
    watch: Sequence[str],
    index: SourceIndex,
    *,
    glue: str,
    imports: Sequence[str] = (),
) -> PatcherFindings:
    """Run a patching function, and return the manifest records that it amounts to.

    `job` calls the probe with a job's name and its JSON request. `glue` is the name for a generated module.
    With nothing to `watch`, a first run finds the packages.
    """

    def ask(request: Request[Answer]) -> Answer:
        return codec.restore(answer_type(type(request)), job(request.job, codec.dump(request)))

    return observe_patcher(
        ask, Patcher(call=call, imports=list(imports), watch=list(watch)), index, glue=glue
    )


def observe_patcher(ask: AskProbe, patcher: Patcher, index: SourceIndex, *, glue: str) -> PatcherFindings:
    """Do what `observe` does, for a caller that asks the probe with dataclasses."""
    origin = function_name(patcher.call)
    if not patcher.watch:
        patcher = dataclasses.replace(patcher, watch=ask(SurveyRequest(patcher=patcher)))
    changes = _own_changes(ask, patcher, glue)
    findings = PatcherFindings(patcher=patcher, notes=[Problem(note) for note in changes.notes])
    findings.notes += [Problem(f"{name} is watched, but was never imported") for name in changes.unseen]
    if changes.glue:
        findings.glue = f'"""Patches of {origin} that had no name to import them by."""\n\n{changes.glue}'
    _add_left_out(findings, changes.left_out)
    _add_targets(findings, changes.targets, index, f"captured from {origin}")
    early = set(changes.on_import)
    findings.on_import = [target for target, places in findings.places.items() if early.intersection(places)]
    return findings


def _own_changes(ask: AskProbe, patcher: Patcher, glue: str) -> PatcherChanges:
    """Find the changes, less what packages do to each other as they are imported, whoever imports them."""
    changes = ask(ChangesRequest(patcher=patcher, glue=glue))
    routine = set(ask(ControlRequest(patcher=patcher, libraries=changes.libraries)))
    own = {place for signature, place in changes.signatures if signature not in routine}
    for target in changes.targets:
        if not own.issuperset([*target.places, *target.savers]):
            # Records and glue have been made of routine changes too, so they have to be made again.
            return ask(ChangesRequest(patcher=patcher, glue=glue, ignore=sorted(routine)))
    changes.left_out = {place: reason for place, reason in changes.left_out.items() if place in own}
    return changes


def _add_left_out(findings: PatcherFindings, reasons: dict[str, str]) -> None:
    # A table that gets many entries takes one line.
    tables: dict[tuple[str, str], list[str]] = {}
    for place, reason in reasons.items():
        tables.setdefault((place.partition("[")[0], reason), []).append(place)
    for (table, reason), places in tables.items():
        spelt = ", ".join([places[0], *(place.removeprefix(table) for place in places[1:])])
        findings.left_out.append(Problem(f"{spelt}: {reason}"))
        findings.missed += places


def _add_targets(
    findings: PatcherFindings, targets: list[CapturedTarget], index: SourceIndex, why: str
) -> None:
    """Add the records. Each patches a definition, so two aliases of one cannot have two patches."""
    resolved = [(_definitions(captured.places, index), captured) for captured in targets]
    # A patch that was put on the definition itself wins over one that was put on an alias.
    resolved.sort(key=lambda pair: set(pair[0]).isdisjoint(pair[1].places))
    for definitions, captured in resolved:
        for definition, places in definitions.items():
            if definition in findings.places:
                for place in places:
                    findings.leave_out(place, f"it is a name for {definition}, which gets another patch")
                continue
            target = definition
            if definition not in places:
                message = f"the function patches only {places[0]}; baked, all users of {definition} change"
                findings.notes.append(Problem(message))
                if definition.partition(".")[0] != places[0].partition(".")[0]:
                    target = places[0]
            findings.places[target] = [*places, *captured.savers]
            findings.patches += _records(target, captured, why)


def _records(target: str, captured: CapturedTarget, why: str) -> list[Patch]:
    return [
        Patch(
            target=target,
            patch=patch.patch,
            kind=patch.kind,
            create="yes" if captured.added else "no",
            why=why,
        )
        for patch in captured.patches
    ]


def _definitions(places: list[str], index: SourceIndex) -> dict[str, list[str]]:
    """Group places by the definition that the source gives them."""
    found: dict[str, list[str]] = {}
    for place in places:
        found.setdefault(_definition_name(place, index), []).append(place)
    return found


def _definition_name(place: str, index: SourceIndex) -> str:
    try:
        definition = index.resolve(place)
    except SourceError:
        return place
    if definition.kind == "opaque":
        return place
    return definition.name
