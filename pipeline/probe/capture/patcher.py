"""Run a port's own patching code under observation."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...formats.capture import Patcher
from ..lookup import load
from ..patcher import name_of, run, set_argv
from .observer import PatcherObserver

_KEY = "the patching function"


def run_observed(
    patcher: Patcher, packages: Sequence[str] | None, *, with_calls: bool = False
) -> PatcherObserver:
    """Run the patcher under an observer of these packages, or of all for `None`, and return the observer."""
    prepare(patcher)
    name = name_of(patcher.call, _KEY)
    observer = PatcherObserver(packages, name, with_calls=with_calls)
    with observer.running():
        if with_calls:
            load(name, _KEY)
            observer.note_early_changes()
        observer.port = run(patcher.call, _KEY).module
    return observer


def replay(patcher: Patcher, undo: Collection[str]) -> None:
    """Run the patcher, then take back its changes at the places in `undo`."""
    if not undo:
        prepare(patcher)
        run(patcher.call, _KEY)
        return
    for change in run_observed(patcher, patcher.watch).snapshots.changes():
        if change.place in undo:
            change.undo()


def prepare(patcher: Patcher) -> None:
    """Set the port's command line, and import the modules that define the variant's custom operators."""
    set_argv(patcher.argv)
    for name in patcher.imports:
        load(name, "variant.imports")
