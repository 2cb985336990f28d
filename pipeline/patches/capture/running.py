"""Capture by running: call the user's patching function in the probe, and write down what it changed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError, Problem
from ...pysource.index import SourceIndex
from ...pysource.source import Unbakeable
from ..conditions.syntax import is_dotted_name
from ..patch import Patch
from .findings import Findings

Job = Callable[[str, Mapping[str, Any]], Any]
"""Runs a job of the probe."""


@dataclass(kw_only=True)
class RunFindings(Findings):
    request: dict[str, Any]
    """What the probe needs to run the function again."""
    glue: str | None = None
    """The source of a module that some records name, for patches that had no importable name."""
    places: dict[str, list[str]] = field(default_factory=dict)
    """For each target, all that the function changed for its sake."""
    missed: list[str] = field(default_factory=list)
    """The places of `left_out`."""
    on_import: list[str] = field(default_factory=list)
    """The targets that importing the port patches, before any call."""

    def leave_out(self, target: str, reason: str) -> None:
        self.patches = [each for each in self.patches if each.target != target]
        self.left_out.append(Problem(f"{target}: {reason}"))
        self.missed += self.places.pop(target, [target])


def function_name(call: str) -> str:
    """The dotted name in `package.function` or `package.function(arguments)`."""
    name, bracket, rest = call.partition("(")
    name = name.strip().replace(":", ".", 1)
    try:
        node = ast.parse(f"f({rest}" if bracket else "f()", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        node = None
    if not is_dotted_name(name) or not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        fix = "Write package.module.function. To read files without running them, use `--from-source`."
        raise InputError(Problem(f"{call!r} is not a function to call", fix=fix))
    return name


def observe(
    job: Job, call: str, watch: Sequence[str], index: SourceIndex, *, glue: str, imports: Sequence[str] = ()
) -> RunFindings:
    """`glue` is the name for a generated module. With nothing to `watch`, a first run finds the packages."""
    origin = function_name(call)
    request: dict[str, Any] = {"call": call, "imports": list(imports), "glue": glue}
    request["watch"] = list(watch) or job("capture.jobs.survey", request)
    answer = _changes(job, request)
    findings = RunFindings(request=request, notes=[Problem(each) for each in answer["notes"]])
    findings.notes += [Problem(f"{name} is watched, but was never imported") for name in answer["unseen"]]
    if answer["glue"]:
        findings.glue = f'"""Patches of {origin} that had no name to import them by."""\n\n{answer["glue"]}'
    _add_left_out(findings, answer["left_out"])
    _add_targets(findings, answer["targets"], index, f"captured from {origin}")
    early = set(answer["on_import"])
    findings.on_import = [
        target for target, places in findings.places.items() if not early.isdisjoint(places)
    ]
    return findings


def _changes(job: Job, request: dict[str, Any]) -> Any:
    """Less what packages do to each other as they are imported, with or without the user's function."""
    answer = job("capture.jobs.changed", request)
    routine = set(job("capture.jobs.control", {**request, "libraries": answer["libraries"]}))
    own = {place for signature, place in answer["signatures"] if signature not in routine}
    if any(place not in own for each in answer["targets"] for place in (*each["places"], *each["savers"])):
        return job("capture.jobs.changed", {**request, "ignore": sorted(routine)})
    return answer | {"left_out": {place: why for place, why in answer["left_out"].items() if place in own}}


def _add_left_out(findings: RunFindings, reasons: dict[str, str]) -> None:
    """A table that gets many entries takes one line."""
    tables: dict[tuple[str, str], list[str]] = {}
    for place, reason in reasons.items():
        tables.setdefault((place.partition("[")[0], reason), []).append(place)
    for (table, reason), places in tables.items():
        spelt = places[0] + "".join(f", {place.removeprefix(table)}" for place in places[1:])
        findings.left_out.append(Problem(f"{spelt}: {reason}"))
        findings.missed += places


def _add_targets(findings: RunFindings, targets: list[Any], index: SourceIndex, why: str) -> None:
    """A record patches a definition, so it is named by that, and two aliases cannot have two patches."""
    resolved = [(_definitions(each["places"], index), each) for each in targets]
    for definitions, found in sorted(resolved, key=lambda pair: set(pair[0]).isdisjoint(pair[1]["places"])):
        for definition, places in definitions.items():
            if definition in findings.places:
                for place in places:
                    findings.leave_out(place, f"it is a name for {definition}, which gets another patch")
                continue
            same_package = definition.partition(".")[0] == places[0].partition(".")[0]
            target = definition if same_package or definition in places else places[0]
            if definition not in places:
                message = f"the function patches only {places[0]}; baked, all users of {definition} change"
                findings.notes.append(Problem(message))
            findings.places[target] = [*places, *found["savers"]]
            findings.patches += [
                Patch(target=target, create="yes" if found["added"] else "no", why=why, **record)
                for record in found["records"]
            ]


def _definitions(places: list[str], index: SourceIndex) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for place in places:
        try:
            definition = index.resolve(place)
            name = place if definition.kind == "opaque" else definition.name
        except Unbakeable:
            name = place
        found.setdefault(name, []).append(place)
    return found


def glue_name(stem: str) -> str:
    """The generated module that goes with a manifest."""
    return re.sub(r"\W|^(?=\d)", "_", f"{stem}_glue", flags=re.ASCII)
