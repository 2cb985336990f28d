"""Jobs that run a user's patching function and say what it changed."""

from __future__ import annotations

import contextlib
import importlib
import sys

from ...formats.capture import ChangesRequest, ControlRequest, PatcherChanges, SurveyRequest
from .. import stubs
from .observer import PatcherObserver
from .patcher import prepare, run_observed
from .records import ChangeSorter, patches_elsewhere
from .snapshots import ObservedChange, is_code, module_of, package_of


def survey(request: SurveyRequest) -> list[str]:
    """Job: list the packages that the function patches, for when none are named."""
    observer = run_observed(request.patcher, None)

    def is_patch(change: ObservedChange) -> bool:
        if stubs.stub_name(change.snapshot.holder):
            return False
        if observer.is_port(change.snapshot.module):
            return is_code(change.old) and is_code(change.new)
        return patches_elsewhere(change) or observer.is_port(module_of(change.new) or "")

    patches = [change for change in observer.snapshots.changes() if is_patch(change)]
    # A name that only imports a patched definition needs no watching: it follows in baked source.
    at_home = {
        id(change.new): change.package
        for change in patches
        if change.snapshot.kind == "module"
        and package_of(change.old) == change.package
        and not observer.is_port(change.package)
    }
    packages = set(at_home.values())
    for change in patches:
        is_importer = change.snapshot.kind == "module" and package_of(change.old) not in (
            None,
            change.package,
        )
        if not (is_importer and id(change.new) in at_home):
            packages.add(change.package)
    return sorted(packages - sys.stdlib_module_names)


def changed(request: ChangesRequest) -> PatcherChanges:
    """Job: say what differs after the function, but for the changes that are to be ignored."""
    observer = run_observed(request.patcher, request.patcher.watch, with_calls=True)
    changes = observer.snapshots.changes()
    port = _port_modules(observer, changes)
    ignored = set(request.ignore)
    changes = [change for change in changes if change.signature not in ignored]
    sorter = ChangeSorter(observer, changes, request.glue)
    sorter.sort()
    planted = [place for place in observer.planted_modules() if place not in ignored]
    signatures = [(change.signature, change.place) for change in changes]
    # A package that registers patches for another is a port too, whose import may apply them.
    patched = {change.package for change in changes if patches_elsewhere(change)} - {"torch"}
    calls = [call for call in observer.registrations if _top(call.target) in patched]
    ports = {_top(call.module) for call in calls if _top(call.module) != _top(call.target)}
    watched = filter(observer.is_watched, observer.imported)
    return PatcherChanges(
        libraries=[name for name in watched if name not in port and _top(name) not in ports],
        signatures=signatures + [(place, place) for place in planted],
        on_import=observer.on_import,
        targets=sorter.targets,
        left_out=sorter.left_out | dict.fromkeys(planted, "it puts in a whole module"),
        temporary=sorter.temporary,
        port_state=sorter.port_state,
        notes=sorter.notes,
        stub_answers=list(stubs.answers),
        registrations=sorter.registrations(),
        unseen=[name for name in request.patcher.watch if name not in sys.modules],
    )


def control(request: ControlRequest) -> list[str]:
    """Job: list the signatures of what importing the watched modules changes, with no patching function."""
    prepare(request.patcher)
    if request.bars_patcher:
        sys.modules.setdefault(request.patcher.call, None)  # type: ignore[arg-type]
    observer = PatcherObserver(request.patcher.watch, "")
    with observer.running():
        for name in request.libraries:
            # Some import only once they are patched. What they change is then reported, not hidden.
            with contextlib.suppress(Exception):
                importlib.import_module(name)
    return [*(change.signature for change in observer.snapshots.changes()), *observer.planted_modules()]


def _port_modules(observer: PatcherObserver, changes: list[ObservedChange]) -> set[str]:
    """Find the patching function's module, and those of its package that its patches come from."""
    modules = {observer.port}
    for change in changes:
        if change.is_of_a_name:
            home = module_of(change.new)
            if home and observer.is_port(home):
                modules.add(home)
    return modules


def _top(dotted: str) -> str:
    return dotted.partition(".")[0]
