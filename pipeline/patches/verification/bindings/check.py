"""Run the port's patcher and baked source, each in a process of its own, and compare their names."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path

from ....errors import ProbeError
from ....formats.bindings import (
    ABSENT,
    BakedRequest,
    BindingQuestion,
    BindingSnapshot,
    ImportFailure,
    PortSetup,
    ReferenceRequest,
    WrittenTarget,
)
from ....formats.patches import BindingDifference, BindingsCheck
from ....pysource.source import is_foundation, top_package
from ...results import Baked
from ..recordings import ProbeAccess
from .copies import FunctionTexts
from .differences import DifferenceWriter
from .imports import changed_modules, records_behind
from .snapshots import SnapshotView
from .walk import BindingWalk, NameMismatch


@dataclass(kw_only=True)
class BindingFindings:
    """The result of the comparison, with what its messages need besides."""

    check: BindingsCheck
    unloadable: list[ImportFailure] = field(default_factory=list)
    """The modules and targets that could not be imported under the patcher, and so were not compared."""
    stub_answers: list[str] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list)
    needs_patcher: bool = False
    """Whether baked source was imported after what is left of the patcher, which makes modules by hand."""


def compare_bindings(probe: ProbeAccess, port: PortSetup, baked: Baked, overlay: Path) -> BindingFindings:
    """Compare a bake, whose files are in `overlay`, with what the port's patcher does to the original source.

    Raises `ProbeError` if the patcher fails.
    """
    question = _question(port, baked)
    probe.progress("running the patcher")
    try:
        reference = probe.ask(ReferenceRequest(question=question))
    except ProbeError as error:
        raise ProbeError(f"the patcher {port.patcher} fails on the original source: {error}") from None
    probe.progress("importing the baked source")
    try:
        ours = probe.ask(_baked_request(question, reference), overlay=overlay)
    except ProbeError as error:
        # The overlay will have moved by the time that anyone reads the traceback.
        text = str(error).replace(f"{overlay}/", "overlay/")
        raise ProbeError(f"baked source fails where the patcher runs: {text}") from None
    texts = FunctionTexts(baked, overlay)

    def run_again() -> BindingSnapshot:
        probe.progress("running the patcher again")
        return probe.ask(ReferenceRequest(question=question))

    if wider := _widened(question, reference, ours):
        question = wider
        reference = run_again()
    their_view = SnapshotView(reference)
    our_view = SnapshotView(ours)
    walk = BindingWalk(question, their_view, our_view, texts)
    mismatches = list(walk.mismatches())
    unstable: set[str] = set()
    if any(_may_be_noise(their_view, found) for found in mismatches):
        noise = BindingWalk(question, their_view, SnapshotView(run_again()), texts).mismatches()
        varying = {(found.pair.name, found.mismatch.path) for found in noise if found.mismatch}
        unstable = {
            found.pair.name
            for found in mismatches
            if found.mismatch and (found.pair.name, found.mismatch.path) in varying
        }
    writer = DifferenceWriter(their_view, our_view, baked.records)
    found = writer.differences(found for found in mismatches if found.pair.name not in unstable)
    unresolved = [difference for difference in found if difference.kind == "unresolved"]
    skipped = len(unstable) + sum(1 + len(difference.also) for difference in unresolved)
    check = BindingsCheck(
        compared=len(walk.pairs) - skipped,
        differences=[
            *_import_differences(reference, ours, baked),
            *(difference for difference in found if difference.kind != "unresolved"),
            *_planted_modules(reference),
        ],
        unresolved=unresolved,
        unstable=sorted(unstable),
        not_imported=[failure.module for failure in reference.failures],
    )
    return BindingFindings(
        check=check,
        unloadable=reference.failures,
        stub_answers=reference.stub_answers,
        left_behind=ours.left_behind,
        needs_patcher=bool(reference.planted),
    )


def _question(port: PortSetup, baked: Baked) -> BindingQuestion:
    patches = [record.patch for record in baked.records]
    conditions = [patch.when for patch in patches if patch.when]
    suppliers = {
        top_package(name.replace(":", ".").partition("(")[0].strip())
        for name in (port.patcher, *(patch.patch for patch in patches if not patch.edits))
    }
    return BindingQuestion(
        port=port,
        targets=[
            WrittenTarget(text=record.patch.target, load=record.status not in ("inactive", "failed"))
            for record in baked.records
        ],
        suppliers=sorted(name for name in suppliers if not is_foundation(name)),
        changed=changed_modules(baked),
        flag_names=sorted({name for when in conditions for name in when.flag_names | when.looked_up_flags}),
    )


def _baked_request(question: BindingQuestion, reference: BindingSnapshot) -> BakedRequest:
    """Import what the patcher's process has, in its order. Of the port, import only what is asked for."""
    load = [name for name in reference.loaded if top_package(name) not in reference.port_packages]
    asked = dataclasses.replace(question, load=load, describe=list(reference.modules), wake=_added(reference))
    return BakedRequest(
        question=asked,
        flags=reference.flags,
        run_patcher=bool(reference.planted),
        load_last=reference.port_modules,
    )


def _widened(
    question: BindingQuestion, reference: BindingSnapshot, ours: BindingSnapshot
) -> BindingQuestion | None:
    """Ask also for what only baked source has touched, if there is any such thing."""
    more = [name for name in ours.modules if name not in reference.modules]
    # A module of the port may patch when it is imported, and the patcher has not asked for that.
    load = [name for name in more if top_package(name) not in reference.port_packages]
    known = _added(reference)
    wake = _added(ours)
    is_awake = all(set(names) <= set(known.get(module, ())) for module, names in wake.items())
    if is_awake and not load and set(more).isdisjoint(reference.loaded):
        return None
    return dataclasses.replace(question, load=load, describe=more, wake=wake)


def _added(snapshot: BindingSnapshot) -> dict[str, list[str]]:
    """List the names that each module has gained since its import, as a lazy one does when it is asked."""
    found = {}
    for module, number in snapshot.modules.items():
        value = snapshot.values[number]
        steps = [step for step, old in (value.before or {}).items() if old == ABSENT]
        if steps and module in snapshot.lazy:
            found[module] = [step[1:] for step in steps]
    return found


def _may_be_noise(reference: SnapshotView, found: NameMismatch) -> bool:
    """Data, such as a time or a temporary path, may differ between any two runs."""
    return found.mismatch is not None and reference[found.mismatch.theirs].kind == "data"


def _import_differences(
    reference: BindingSnapshot, ours: BindingSnapshot, baked: Baked
) -> list[BindingDifference]:
    """Give one difference for each error that only baked source raises when it is imported."""
    excused = {failure.module for failure in reference.failures}
    by_error: dict[str, list[str]] = {}
    for failure in ours.failures:
        if failure.module not in excused:
            by_error.setdefault(failure.error, []).append(failure.module)
    return [
        BindingDifference(
            name=names[0],
            kind="import",
            patcher="it imports",
            baked=error,
            records=records_behind(baked, names[0], error),
            also=names[1:],
        )
        for error, names in by_error.items()
    ]


def _planted_modules(reference: BindingSnapshot) -> list[BindingDifference]:
    """No source can stand for a module that the patcher makes by hand."""
    outermost: dict[str, list[str]] = {}
    for name in reference.planted:
        above = next((outer for outer in outermost if name.startswith(f"{outer}.")), name)
        outermost.setdefault(above, []).append(name)
    return [
        BindingDifference(
            name=name,
            kind="unbaked",
            patcher="a module that it makes or fills by hand",
            baked="no such module, until the port's own code makes it",
            also=below[1:],
        )
        for name, below in outermost.items()
    ]
