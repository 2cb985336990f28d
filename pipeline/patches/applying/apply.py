"""Write an overlay into the source trees, and undo that.

Both are one operation: from whatever state the journal describes, bring the trees to a wanted one. So each
finishes or undoes an interrupted other, and applying a second run takes the first one out.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ... import files
from ...errors import InputError, KilnError, Problem
from ...wording import count
from . import journal, writing
from .journal import Entry, Journal
from .overlay import OverlayFile, read_baked
from .places import Places
from .writing import Content


@dataclass(frozen=True)
class Changes:
    written: list[Path]
    """The files that got baked source."""
    restored: list[Path]
    """The files that got their original back, or were removed because `apply` had added them."""
    kept: list[Path]
    """The files that had been edited, and were left as they are."""


def apply(
    overlay: Path, listed: Sequence[OverlayFile], places: Places, *, run: str = "", variant: str = ""
) -> Changes:
    """Make the trees hold this overlay and no other. Every refusal comes before the first write."""
    with _alone(places.root):
        old = journal.read(places.root)
        spellings = [places.spell(file) for file in listed]
        _permit(places, [*spellings, *(entry.path for entry in old.files)])
        applied = {_real(places.root, entry.path): entry for entry in old.files}
        problems = [journal.changed_problem(places.root, entry) for entry in _edited(places.root, old)]
        goal, baked = Journal(run=run, variant=variant), {}
        for file, spelt in zip(listed, spellings, strict=True):
            path = _real(places.root, spelt)
            if path in baked:
                raise InputError(Problem("is reached by two paths of the overlay", files.show(path)))
            baked[path] = read_baked(overlay, file)
            entry = applied.get(path) or _untouched(spelt, path)
            if entry.original != file.before:
                problems.append(_stale(file, path, entry))
            goal.files.append(replace(entry, written=[file.after]))
        if problems:
            raise KilnError(*problems)
        return _move(places.root, old, goal, baked)


def revert(places: Places, *, keep_changed: bool = False) -> Changes:
    """Restore every applied file. One that was edited since stops it all, unless `keep_changed`.

    Even then, a file that still holds baked code is refused.
    """
    with _alone(places.root):
        old = journal.read(places.root)
        edited = _edited(places.root, old)
        refused = [each for each in edited if not keep_changed or journal.is_still_baked(places.root, each)]
        if refused:
            raise KilnError(*(journal.changed_problem(places.root, entry) for entry in refused))
        _permit(places, [entry.path for entry in old.files if entry not in edited])
        return _move(places.root, old, Journal(), {}, keep=edited)


def _permit(places: Places, spellings: list[str]) -> None:
    refused: dict[tuple[str, str | None], list[str]] = {}
    for problem in filter(
        None, map(places.refusal, sorted(set(spellings), key=lambda each: (len(each), each)))
    ):
        refused.setdefault((problem.message, problem.fix), []).append(str(problem.file))
    problems = [
        Problem(message + (f", like {count(len(more), 'more file')}" if more else ""), first, fix=fix)
        for (message, fix), (first, *more) in refused.items()
    ]
    if problems:
        raise InputError(*problems)


def _edited(root: Path, state: Journal) -> list[Entry]:
    return [entry for entry in state.files if journal.has_changed(root, entry)]


def _real(root: Path, spelt: str) -> Path:
    return Path(os.path.realpath(journal.locate(root, spelt)))


def _present(path: Path) -> Content:
    data = journal.content_of(path)
    return Content(path, data, None if data is None else path.stat().st_mode & 0o7777)


def _untouched(spelt: str, path: Path) -> Entry:
    present = _present(path)
    return Entry(path=spelt, original=journal.digest(present.data), mode=present.mode)


def _stale(file: OverlayFile, path: Path, entry: Entry) -> Problem:
    if entry.original == file.after:
        message = "already holds the baked source, but this project's journal does not list it"
        return Problem(message, files.show(path), fix="Restore the original first.")
    verb = (
        "was deleted" if entry.original is None else "was created" if file.before is None else "has changed"
    )
    return Problem(
        f"{verb} since the run", files.show(path), fix="Build the variant again, and apply that run."
    )


def _move(
    root: Path, old: Journal, goal: Journal, baked: dict[Path, bytes], keep: Sequence[Entry] = ()
) -> Changes:
    wanted = [Content(path, data) for path, data in baked.items()]
    for entry in old.files:
        if entry not in keep and (path := _real(root, entry.path)) not in baked:
            wanted.append(Content(path, journal.read_original(root, entry), entry.mode))
    before = {each.path: _present(each.path) for each in wanted}
    steps = [each for each in wanted if each.data != before[each.path].data]
    _check_writable([step.path for step in steps])
    try:
        between = _prepare(root, old, goal, before)
        try:
            _reach(root, between, goal, steps)
        except OSError:
            undo = [each for each in before.values() if each.data != journal.content_of(each.path)]
            _reach(root, between, old, undo)
            raise
    except OSError as error:
        raise _unwritable(root, error) from None
    return Changes(
        written=[step.path for step in steps if step.path in baked],
        restored=[step.path for step in steps if step.path not in baked],
        kept=[_real(root, entry.path) for entry in keep],
    )


def _prepare(root: Path, old: Journal, goal: Journal, before: dict[Path, Content]) -> Journal:
    """Record the state between the two, in which a file may have its content from either."""
    entries = {entry.path: entry for entry in old.files}
    folders = list(old.folders)
    for entry in goal.files:
        present = before[_real(root, entry.path)]
        if known := entries.get(entry.path):
            entry = replace(entry, written=list(dict.fromkeys([*known.written, *entry.written])))
        elif present.data is not None:
            journal.save_original(root, present.data)
        entries[entry.path] = entry
        made = len(writing.missing_folders(present.path))
        folders += [str(folder) for folder in Path(entry.path).parents[:made]]
    named = goal if goal.files else old
    between = replace(named, finished=False, files=list(entries.values()), folders=sorted(set(folders)))
    journal.write(root, between)
    return between


def _reach(root: Path, between: Journal, goal: Journal, steps: list[Content]) -> None:
    writing.put(steps)
    writing.discard_leftovers(_real(root, entry.path) for entry in between.files)
    above = {str(folder) for entry in between.files for folder in Path(entry.path).parents}
    needed = {str(folder) for entry in goal.files for folder in Path(entry.path).parents}
    writing.remove_if_empty(_real(root, folder) for folder in between.folders if folder in above - needed)
    journal.write(root, replace(goal, folders=[folder for folder in between.folders if folder in needed]))


def _check_writable(paths: list[Path]) -> None:
    folders = {next(folder for folder in path.parents if folder.exists()) for path in paths}
    if locked := sorted(folder for folder in folders if not os.access(folder, os.W_OK | os.X_OK)):
        raise KilnError(*(Problem("this folder cannot be written", files.show(each)) for each in locked))


def _unwritable(root: Path, error: OSError) -> KilnError:
    place = error.filename2 or error.filename
    fix = "No source file was changed."
    if not journal.read(root).finished:
        fix = "Mend that, then run `torchkiln apply` or `torchkiln revert` again."
    return KilnError(Problem(f"writing failed: {error.strerror}", place and files.show(place), fix=fix))


@contextlib.contextmanager
def _alone(root: Path) -> Iterator[None]:
    """Lock the project's folder itself: that leaves no file behind, and a kill releases it."""
    descriptor = os.open(root, os.O_RDONLY)
    try:
        # Some network file systems cannot lock a folder.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
