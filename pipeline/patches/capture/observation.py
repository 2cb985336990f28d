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
from ...wording import listing
from ..conditions.syntax import is_dotted_name
from .findings import Findings
from .observed_records import ObservedTarget, TargetChooser


class AskProbe(Protocol):
    """Runs one of the probe's jobs in a new process."""

    def __call__(self, request: Request[Answer], /) -> Answer: ...


@dataclass(kw_only=True)
class PatcherFindings(Findings):
    """What a run of the patching function amounts to."""

    patcher: Patcher
    """How to run it again, with the packages that were watched."""
    glued: dict[str, CapturedTarget] = field(default_factory=dict)
    """The targets whose patches had no importable name."""
    places: dict[str, list[str]] = field(default_factory=dict)
    """For each target, all that the function changed for its sake."""
    missed: list[str] = field(default_factory=list)
    """The places of `left_out`."""
    on_import: list[str] = field(default_factory=list)
    """The targets that importing the port patches, before any call."""

    @property
    def glue(self) -> str | None:
        """The source of a module that some records name, for patches that had no importable name."""
        parts = list({id(captured): captured for captured in self.glued.values()}.values())
        if not parts:
            return None
        imports = {line for captured in parts for line in captured.glue_imports}
        head = f'"""Patches of {function_name(self.patcher.call)} that had no name to import them by."""'
        if imports:
            head += "\n\n" + "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
        return "\n\n\n".join([head, *(text for captured in parts for text in captured.glue)]) + "\n"

    def leave_out(self, target: str, reason: str) -> None:
        """Drop a target's records, and say why."""
        self.glued.pop(target, None)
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
    if changes.stub_answers:
        asked = listing(changes.stub_answers, 20)
        findings.notes.append(Problem(f"the real packages may answer otherwise than their stubs: {asked}"))
    findings.left_out += _by_table(changes.left_out | changes.temporary)
    findings.missed += changes.left_out
    for target in TargetChooser(index, changes.registrations, patcher.watch).choose(changes.targets):
        _add_target(findings, target, f"captured from {origin}")
    state = _state_that_is_lost(ask, findings, changes)
    findings.notes += _by_table(
        dict.fromkeys(state, "is set while patching; with baked source it never is"), " "
    )
    early = set(changes.on_import)
    findings.on_import = [target for target, places in findings.places.items() if early.intersection(places)]
    return findings


def _own_changes(ask: AskProbe, patcher: Patcher, glue: str) -> PatcherChanges:
    """Find the changes, less what packages do to each other as they are imported, whoever imports them."""
    changes = ask(ChangesRequest(patcher=patcher, glue=glue))
    routine = set(ask(ControlRequest(patcher=patcher, libraries=changes.libraries, bars_patcher=True)))
    own = {place for signature, place in changes.signatures if signature not in routine}
    for target in changes.targets:
        if not own.issuperset([*target.places, *target.savers]):
            # Records and glue have been made of routine changes too, so they have to be made again.
            return ask(ChangesRequest(patcher=patcher, glue=glue, ignore=sorted(routine)))
    changes.left_out = {place: reason for place, reason in changes.left_out.items() if place in own}
    return changes


def _state_that_is_lost(ask: AskProbe, findings: PatcherFindings, changes: PatcherChanges) -> list[str]:
    """List the port's variables that the function sets, less those that importing its patches sets too."""
    if not changes.port_state:
        return []
    modules = [module for captured in changes.targets for module in captured.modules]
    patcher = dataclasses.replace(
        findings.patcher, watch=[function_name(findings.patcher.call).partition(".")[0]]
    )
    kept = set(ask(ControlRequest(patcher=patcher, libraries=list(dict.fromkeys(modules)))))
    lost = {place for signature, place in changes.signatures if signature not in kept}
    return [place for place in changes.port_state if place in lost]


def _by_table(reasons: dict[str, str], separator: str = ": ") -> list[Problem]:
    """Make a message for each place and its reason. A table that gets many entries takes one."""
    tables: dict[tuple[str, str], list[str]] = {}
    for place, reason in reasons.items():
        tables.setdefault((place.partition("[")[0], reason), []).append(place)
    problems = []
    for (table, reason), places in tables.items():
        spelt = ", ".join([places[0], *(place.removeprefix(table) for place in places[1:])])
        problems.append(Problem(f"{spelt}{separator}{reason}"))
    return problems


def _add_target(findings: PatcherFindings, target: ObservedTarget, why: str) -> None:
    places = [*target.places, *target.captured.savers]
    if target.name in findings.places:
        findings.left_out.append(
            Problem(f"{places[0]}: it is a name for {target.name}, which gets another patch")
        )
        findings.missed += places
        return
    findings.places[target.name] = places
    if target.refusal:
        findings.leave_out(target.name, target.refusal)
        return
    findings.patches += target.records(why)
    if target.captured.glue:
        findings.glued[target.name] = target.captured
    if target.overwritten:
        lost = listing(target.overwritten)
        winner = target.captured.patches[0].patch
        findings.notes.append(
            Problem(f"{target.name} is given {lost}, which is then overwritten by {winner}")
        )
