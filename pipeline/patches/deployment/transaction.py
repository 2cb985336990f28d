"""Write an overlay into the source trees, and undo that.

Both are one operation: from whatever state the journal describes, bring the trees to a wanted one. So each
finishes or undoes an interrupted other, and applying a second run takes the first one out.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ... import files
from ...errors import InputError, KilnError, Problem
from ...formats.journal import AppliedFile, Journal
from ...formats.patches import OverlayFile
from ...wording import count
from . import atomic_files, journal
from .atomic_files import FileContent
from .overlay import SavedOverlay
from .permissions import WritePermissions


@dataclass(frozen=True)
class TreeChanges:
    """What `apply` or `revert` did to the source trees."""

    written: list[Path]
    """The files that got baked source."""
    restored: list[Path]
    """The files that got their original back, or were removed because `apply` had added them."""
    kept: list[Path]
    """The files that had been edited, and were left as they are."""
    not_found: dict[Path, Path] = field(default_factory=dict)
    """The files that are absent, each with its original, which stays saved."""


def apply(
    overlay: SavedOverlay, permissions: WritePermissions, *, run: str = "", variant: str = ""
) -> TreeChanges:
    """Make the trees hold this overlay and no other. Every refusal comes before the first write."""
    root = permissions.root
    with _alone(root):
        old = journal.read(root)
        spellings = [permissions.spell(file) for file in overlay.files]
        present = [entry.path for entry in old.files if entry not in journal.not_found(root, old)]
        _check_permitted(permissions, [*spellings, *present])
        applied = {_real(root, entry.path): entry for entry in old.files}
        problems = [journal.edit_problem(root, entry) for entry in journal.edited_files(root, old)]
        goal = journal.empty(run, variant)
        baked = {}
        for file, spelt in zip(overlay.files, spellings, strict=True):
            path = _real(root, spelt)
            if path in baked:
                raise InputError(Problem("is reached by two paths of the overlay", files.show(path)))
            baked[path] = overlay.content(file)
            entry = applied.get(path) or _untouched(spelt, path)
            if entry.original != file.before:
                problems.append(_stale_problem(file, path, entry))
            goal.files.append(replace(entry, written=[file.after], not_found=None))
        if problems:
            raise KilnError(*problems)
        absent = journal.not_found(root, old)
        goal.files += _still_saved(root, absent)
        return _move(root, old, goal, baked, keep=absent)


def revert(permissions: WritePermissions, *, keep_changed: bool = False) -> TreeChanges:
    """Restore every applied file. One that was edited since stops it all, unless `keep_changed`.

    Even then, a file that still holds baked code is refused.
    """
    root = permissions.root
    with _alone(root):
        old = journal.read(root)
        edited = journal.edited_files(root, old)
        refused = [entry for entry in edited if not keep_changed or journal.is_still_baked(root, entry)]
        if refused:
            raise KilnError(*(journal.edit_problem(root, entry) for entry in refused))
        keep = [*edited, *journal.not_found(root, old)]
        _check_permitted(permissions, [entry.path for entry in old.files if entry not in keep])
        absent = [entry for entry in keep if not journal.locate(root, entry.path).exists()]
        goal = replace(old, finished=True, files=_still_saved(root, absent), folders=[])
        return _move(root, old, goal, {}, keep=keep)


def _still_saved(root: Path, absent: list[AppliedFile]) -> list[AppliedFile]:
    """A file that is not found may be baked somewhere else. Its entry lasts as long as its original."""
    return [
        replace(entry, not_found=True)
        for entry in absent
        if entry.original and journal.original_path(root, entry.original).exists()
    ]


def is_applied(overlay: SavedOverlay, state: Journal) -> bool:
    """Say whether a journal lists just the contents of this overlay."""
    written = {content for entry in state.files if not entry.not_found for content in entry.written}
    return written == {file.after for file in overlay.files}


def _check_permitted(permissions: WritePermissions, spellings: list[str]) -> None:
    """Raise one problem for each reason, with the shortest path that it applies to."""
    by_reason: dict[tuple[str, str | None], list[Problem]] = {}
    for spelt in sorted(set(spellings), key=lambda spelt: (len(spelt), spelt)):
        if refusal := permissions.refusal(spelt):
            by_reason.setdefault((refusal.message, refusal.fix), []).append(refusal)
    problems = []
    for first, *more in by_reason.values():
        if more:
            first = replace(first, message=f"{first.message}, like {count(len(more), 'more file')}")
        problems.append(first)
    if problems:
        raise InputError(*problems)


def _real(root: Path, spelt: str) -> Path:
    return Path(os.path.realpath(journal.locate(root, spelt)))


def _present(path: Path) -> FileContent:
    data = journal.content_of(path)
    if data is None:
        return FileContent(path, None)
    return FileContent(path, data, path.stat().st_mode & 0o7777)


def _untouched(spelt: str, path: Path) -> AppliedFile:
    present = _present(path)
    return AppliedFile(path=spelt, original=journal.digest(present.data), mode=present.mode, written=[])


def _stale_problem(file: OverlayFile, path: Path, entry: AppliedFile) -> Problem:
    """Describe a file that is not the one that the run baked."""
    if entry.original == file.after:
        message = "already holds the baked source, but this project's journal does not list it"
        return Problem(message, files.show(path), fix="Restore the original first.")
    if entry.original is None:
        verb = "was deleted"
    elif file.before is None:
        verb = "was created"
    else:
        verb = "has changed"
    fix = "Build the variant again, and apply that run."
    return Problem(f"{verb} since the run", files.show(path), fix=fix)


def _move(
    root: Path, old: Journal, goal: Journal, baked: dict[Path, bytes], keep: Sequence[AppliedFile] = ()
) -> TreeChanges:
    """Bring the trees from the old state to the goal, or back to the old one if a write fails."""
    wanted = [FileContent(path, data) for path, data in baked.items()]
    for entry in old.files:
        path = _real(root, entry.path)
        if entry not in keep and path not in baked:
            wanted.append(FileContent(path, journal.read_original(root, entry), entry.mode))
    before = {content.path: _present(content.path) for content in wanted}
    steps = [content for content in wanted if content.data != before[content.path].data]
    _check_writable([step.path for step in steps])
    try:
        between = _prepare(root, old, goal, before)
        try:
            _reach(root, between, goal, steps)
        except OSError:
            undo = [
                content for content in before.values() if content.data != journal.content_of(content.path)
            ]
            _reach(root, between, old, undo)
            raise
    except OSError as error:
        raise _write_error(root, error) from None
    return TreeChanges(
        written=[step.path for step in steps if step.path in baked],
        restored=[step.path for step in steps if step.path not in baked],
        kept=[path for path in (_real(root, entry.path) for entry in keep) if path.exists()],
        not_found={
            _real(root, entry.path): journal.original_path(root, entry.original)
            for entry in goal.files
            if entry.not_found and entry.original
        },
    )


def _prepare(root: Path, old: Journal, goal: Journal, before: dict[Path, FileContent]) -> Journal:
    """Record the state between the two, in which a file may have its content from either."""
    entries = {entry.path: entry for entry in old.files}
    folders = list(old.folders)
    for entry in goal.files:
        if entry.not_found:
            continue
        present = before[_real(root, entry.path)]
        if known := entries.get(entry.path):
            entry = replace(entry, written=list(dict.fromkeys([*known.written, *entry.written])))
        elif present.data is not None:
            journal.save_original(root, present.data)
        entries[entry.path] = entry
        made = len(atomic_files.missing_folders(present.path))
        folders += [str(folder) for folder in Path(entry.path).parents[:made]]
    # An interrupted revert still names the run that it was taking out.
    named = goal if goal.files else old
    between = replace(named, finished=False, files=list(entries.values()), folders=sorted(set(folders)))
    journal.write(root, between)
    return between


def _reach(root: Path, between: Journal, goal: Journal, steps: list[FileContent]) -> None:
    """Write the files, clear away what is left over, and record the goal as reached."""
    atomic_files.put(steps)
    atomic_files.discard_leftovers(_real(root, entry.path) for entry in between.files)
    needed = _folders_above(goal)
    unneeded = _folders_above(between) - needed
    atomic_files.remove_if_empty(_real(root, folder) for folder in between.folders if folder in unneeded)
    journal.write(root, replace(goal, folders=[folder for folder in between.folders if folder in needed]))


def _folders_above(state: Journal) -> set[str]:
    return {str(folder) for entry in state.files for folder in Path(entry.path).parents}


def _check_writable(paths: list[Path]) -> None:
    nearest = {next(folder for folder in path.parents if folder.exists()) for path in paths}
    locked = sorted(folder for folder in nearest if not os.access(folder, os.W_OK | os.X_OK))
    if locked:
        raise KilnError(*(Problem("this folder cannot be written", files.show(folder)) for folder in locked))


def _write_error(root: Path, error: OSError) -> KilnError:
    name = None
    if path := error.filename2 or error.filename:
        name = files.show(path)
    fix = "No source file was changed."
    if not journal.read(root).finished:
        fix = "Mend that, then run `torchkiln apply` or `torchkiln revert` again."
    return KilnError(Problem(f"writing failed: {error.strerror}", name, fix=fix))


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
