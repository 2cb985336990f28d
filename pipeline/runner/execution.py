"""One stage: taken from the cache, or run and kept."""

from __future__ import annotations

import fnmatch
import functools
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import KilnError
from ..files import observations
from ..formats import codec
from ..formats.run import StageRecord
from ..stages import Outcome, ReportSection
from ..wording import listing
from .cache.evidence import Evidence
from .cache.hashes import digest, hash_tree
from .cache.keys import config_key
from .cache.lookup import EARLIER_RESULT, Miss
from .cache.store import CacheEntry, Key
from .context import CheckedContext
from .folders import WORK
from .listener import Listener
from .scheduler import is_preemption
from .stage_loader import LoadedStage, describe_crash
from .state import RunState, StageOutput

_READ_BY_EVERY_JOB = ("variant.sources", "variant.stubs", "probe.preload")


@dataclass
class Execution:
    """How one stage ended, and what it read."""

    record: StageRecord
    evidence: Evidence
    exit_code: int = 0


def execute(stage: LoadedStage, state: RunState, listener: Listener) -> Execution:
    """Restore a stage from the cache, or run it. A failure is recorded, and not raised.

    The stage's folder enters the run in one rename, so it is whole or absent.
    """
    started = time.monotonic()
    work = state.folder / WORK / stage.name
    progress = functools.partial(listener.progress, stage.name)
    with observations.observing() as seen:
        try:
            execution = _restore_or_build(stage, state, work, seen, progress)
        except KilnError as error:
            record = _failed([str(problem) for problem in error.problems])
            execution = Execution(record, state.cache.gather(seen), error.exit_code)
        except OSError as error:
            execution = Execution(_failed([describe_os_error(error)]), state.cache.gather(seen), 1)
        except (Exception, SystemExit) as error:
            if is_preemption(error):
                raise
            execution = Execution(_failed([describe_crash(error)]), state.cache.gather(seen), 1)
    shutil.rmtree(work, ignore_errors=True)
    execution.record.seconds = round(time.monotonic() - started, 3)
    return execution


def dry_run_stages(state: RunState, listener: Listener) -> None:
    """Say which stages would run, and why."""
    pending: list[str] = []
    for stage in state.stages.listed():
        waits_for = [name for name in pending if name in stage.cls.uses]
        found = _look_up(stage, state, _key(stage, state))
        if isinstance(found, Miss) or waits_for:
            pending.append(stage.name)
            reasons = found.reasons if isinstance(found, Miss) else []
            listener.stage_predicted(stage.name, *_prediction(reasons, waits_for))
        else:
            _, entry = found
            state.outputs[stage.name] = _output(stage, entry)
            listener.stage_predicted(stage.name, "cached", "nothing changed")


def order_warnings(stage: LoadedStage, order: list[str]) -> list[str]:
    """Warn of each stage whose result this one would use, had it been listed earlier."""
    return [
        f"it runs without the result of {later}, which `stages` lists after it"
        for later in order[order.index(stage.name) + 1 :]
        if later in stage.cls.uses and later not in stage.cls.may_precede
    ]


def describe_os_error(error: OSError) -> str:
    """Give a failure of the system, such as a full disk, without a traceback."""
    if error.strerror is None:
        return describe_crash(error)
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.strerror


def _prediction(reasons: list[str], waits_for: list[str]) -> tuple[str, str]:
    open_questions = {f"{EARLIER_RESULT}{name} changed" for name in waits_for}
    certain = [reason for reason in reasons if reason not in open_questions]
    if certain or not waits_for:
        return "would run", str(Miss(certain))
    return "may run", f"if the result of {' or '.join(waits_for)} changes"


def _key(stage: LoadedStage, state: RunState) -> Key:
    values = {key: state.value(key) for key in (*stage.cls.reads, *_READ_BY_EVERY_JOB)}
    key = {
        "the stage": digest([stage.name, stage.cls.__module__, stage.cls.__qualname__]),
        "the order of the stages": digest(state.order_seen_by(stage)),
        **state.cache.base_key,
        **config_key({stage.name: stage.settings, **values}),
    }
    for name, earlier in state.outputs.items():
        if name in stage.cls.uses:
            key[EARLIER_RESULT + name] = earlier.digest
    return key


def _history_name(stage: LoadedStage, state: RunState) -> list[str]:
    return [str(state.project.root), state.config.variant.name, stage.name]


def _look_up(stage: LoadedStage, state: RunState, key: Key) -> tuple[Path, CacheEntry] | Miss:
    if not state.cache.enabled:
        return Miss(["cache=false"])
    return state.cache.find(key, _history_name(stage, state))


def _restore_or_build(
    stage: LoadedStage,
    state: RunState,
    work: Path,
    seen: observations.Observations,
    progress: Callable[[str], None],
) -> Execution:
    cache, key, name = state.cache, _key(stage, state), _history_name(stage, state)
    if (resumed := _resume(stage, state, key, work / "resumed")) is not None:
        return resumed
    found = _look_up(stage, state, key)
    if not isinstance(found, Miss):
        path, entry = found
        restored = work / "restored"
        restored.mkdir(parents=True)
        if cache.store.restore(entry, restored):
            cache.store.mark_used(path, name)
            return _accept(
                stage, state, entry, restored, StageRecord(status="cached", reason="nothing changed")
            )
        found = Miss(["its cache entry was damaged"])
    progress("starting")
    started = time.time_ns()
    context = CheckedContext(stage, state, work, progress)
    try:
        outcome = stage.run(context)
    finally:
        context.end_jobs()
    entry = CacheEntry(key, cache.gather(seen), _as_json(outcome), _written_files(stage, context.out))
    if outcome.failures:
        return _accept(stage, state, entry, context.out, _failed(outcome.failures))
    record = StageRecord(status="built", reason=str(found))
    if cache.enabled and (obstacle := cache.keep(entry, seen, started, context.out, name)):
        record.warnings.append(f"the result was not cached: {obstacle}")
    if state.finished is not None:
        state.finished.add(entry, context.out)
    return _accept(stage, state, entry, context.out, record)


def _resume(stage: LoadedStage, state: RunState, key: Key, target: Path) -> Execution | None:
    """Take a stage that this run has finished before. As in any run, what it read then stands."""
    if state.finished is None:
        return None
    for _, entry in state.finished.candidates(key):
        target.mkdir(parents=True, exist_ok=True)
        if entry is not None and state.finished.restore(entry, target):
            record = StageRecord(status="cached", reason="finished before the job was requeued")
            return _accept(stage, state, entry, target, record)
    return None


def _accept(
    stage: LoadedStage, state: RunState, entry: CacheEntry, files: Path, record: StageRecord
) -> Execution:
    state.outputs[stage.name] = _output(stage, entry)
    files.rename(state.folder / stage.name)
    outcome: Outcome[Any] = codec.restore(Outcome, entry.value)
    record.summary = outcome.summary
    record.warnings[:0] = outcome.warnings
    record.measurements = outcome.measurements
    record.section = outcome.section
    record.facts = outcome.facts
    record.outputs = entry.files
    return Execution(record, entry.evidence, exit_code=int(record.status == "failed"))


def _output(stage: LoadedStage, entry: CacheEntry) -> StageOutput:
    result = codec.restore(Outcome, entry.value).result
    return StageOutput(stage.cls.result_type, result, digest([result, entry.files]))


def _as_json(outcome: Outcome[Any]) -> Any:
    try:
        data = codec.dump(outcome)
    except (TypeError, ValueError) as error:
        raise KilnError(f"a stage's outcome must be made of dataclasses and JSON types: {error}") from None
    try:
        checked = codec.load(Outcome, {**data, "summary": outcome.summary or ""})
    except codec.Mismatch as mismatch:
        raise KilnError(f"a stage's Outcome is malformed: {mismatch}") from None
    if checked.section is not None:
        _check_rows(checked.section)
    return data


def _check_rows(section: ReportSection) -> None:
    for number, row in enumerate(section.rows, 1):
        if len(row) != len(section.columns):
            raise KilnError(
                f"a stage's section has {len(section.columns)} columns, but {len(row)} values in row {number}"
            )


def _written_files(stage: LoadedStage, folder: Path) -> dict[str, str]:
    hashes = hash_tree(folder)
    patterns = stage.cls.writes
    stray = [name for name in hashes if not any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)]
    if stray:
        cls = stage.cls.__name__
        raise KilnError(f"{cls} wrote {listing(stray)} without declaring it. Add it to {cls}.writes.")
    return hashes


def _failed(errors: list[str]) -> StageRecord:
    reason = "".join(errors[:1]).partition("\n")[0]
    if len(errors) > 1:
        reason += f" (and {len(errors) - 1} more)"
    return StageRecord(status="failed", reason=reason, errors=list(errors))
