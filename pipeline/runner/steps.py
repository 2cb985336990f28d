"""One stage: taken from the cache, or run and kept."""

from __future__ import annotations

import dataclasses
import fnmatch
import json
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import KilnError
from ..files import observed
from ..wording import listing
from .cache.evidence import Evidence
from .cache.hashes import digest, hash_tree
from .cache.keys import config_key
from .cache.lookup import EARLIER_RESULT, Miss
from .cache.store import Entry, Key
from .context import Context, Finished, Workplace
from .extensions import Step, describe_crash
from .folders import WORK
from .listener import Listener
from .record import StageRecord


@dataclass
class StepResult:
    record: StageRecord
    evidence: Evidence
    exit_code: int = 0


def perform(step: Step, place: Workplace, listener: Listener) -> StepResult:
    """The stage's folder enters the run in one rename, so it is whole or absent."""
    started = time.monotonic()
    work = place.folder / WORK / step.name
    with observed.observing() as seen:
        try:
            result = _restore_or_build(
                step, place, work, seen, lambda text: listener.progress(step.name, text)
            )
        except KilnError as error:
            result = StepResult(
                _failed([str(each) for each in error.problems]), place.cache.gather(seen), error.exit_code
            )
        except OSError as error:
            result = StepResult(_failed([describe_os_error(error)]), place.cache.gather(seen), 1)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a fault in one stage must not end a sweep
            result = StepResult(_failed([describe_crash(error)]), place.cache.gather(seen), 1)
    shutil.rmtree(work, ignore_errors=True)
    result.record.seconds = round(time.monotonic() - started, 3)
    return result


def foresee(steps: list[Step], place: Workplace, listener: Listener) -> None:
    """A dry run: say which stages would run, and why."""
    pending: list[str] = []
    for step in steps:
        key, name = _key(step, place), _history_name(step, place)
        waits_for = [each for each in pending if each in step.stage.uses]
        found = place.cache.find(key, name) if place.cache.enabled else Miss(["cache=false"])
        if isinstance(found, Miss) or waits_for:
            pending.append(step.name)
            listener.stage_foreseen(step.name, *_verdict(found, waits_for))
        else:
            place.finished[step.name] = _finished(step, found[1])
            listener.stage_foreseen(step.name, "cached", "nothing changed")


def order_warnings(step: Step, steps: list[Step]) -> list[str]:
    """`merge_patches` may stand on either side of `resolve_ops`. Any other stage belongs before its users."""
    return [
        f"it runs without the result of {later.name}, which `stages` lists after it"
        for later in steps[steps.index(step) + 1 :]
        if later.name in step.stage.uses and {step.name, later.name} != {"resolve_ops", "merge_patches"}
    ]


def describe_os_error(error: OSError) -> str:
    if error.strerror is None:
        return describe_crash(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def _verdict(found: object, waits_for: list[str]) -> tuple[str, str]:
    open_questions = {f"{EARLIER_RESULT}{each} changed" for each in waits_for}
    reasons = (
        [each for each in found.reasons if each not in open_questions] if isinstance(found, Miss) else []
    )
    if reasons or not waits_for:
        return "would run", str(Miss(reasons))
    return "may run", f"if the result of {' or '.join(waits_for)} changes"


def _key(step: Step, place: Workplace) -> Key:
    values = {key: place.value(key) for key in (*step.stage.reads, "variant.sources", "probe.preload")}
    earlier = {
        EARLIER_RESULT + name: done.digest for name, done in place.finished.items() if name in step.stage.uses
    }
    identity = digest([step.name, step.stage.__module__, step.stage.__qualname__])
    return {
        "the stage": identity,
        **place.cache.base_key,
        **config_key({step.name: step.settings, **values}),
        **earlier,
    }


def _history_name(step: Step, place: Workplace) -> list[str]:
    return [str(place.project.root), place.config.variant.name, step.name]


def _restore_or_build(
    step: Step, place: Workplace, work: Path, seen: observed.Observations, progress: Callable[[str], None]
) -> StepResult:
    cache, key, name = place.cache, _key(step, place), _history_name(step, place)
    found = cache.find(key, name) if cache.enabled else Miss(["cache=false"])
    if not isinstance(found, Miss):
        path, entry = found
        (work / "restored").mkdir(parents=True)
        if cache.store.restore(entry, work / "restored"):
            cache.store.mark_used(path, name)
            return _accept(
                step, place, entry, work / "restored", StageRecord(status="cached", reason="nothing changed")
            )
        found = Miss(["its cache entry was damaged"])
    progress("starting")
    started = time.time_ns()
    context = Context(step, place, work, progress)
    outcome = step.run(context)
    entry = Entry(key, cache.gather(seen), _as_json(outcome), _outputs(step, context.out))
    record = _failed(outcome.failures) if outcome.failures else StageRecord(status="built", reason=str(found))
    if (
        cache.enabled
        and not outcome.failures
        and (why := cache.keep(entry, seen, started, context.out, name))
    ):
        record.warnings.append(f"the result was not cached: {why}")
    return _accept(step, place, entry, context.out, record)


def _accept(step: Step, place: Workplace, entry: Entry, files: Path, record: StageRecord) -> StepResult:
    place.finished[step.name] = _finished(step, entry)
    files.rename(place.folder / step.name)
    record.summary, record.measurements, record.outputs = (
        entry.value["summary"],
        entry.value["measurements"],
        entry.files,
    )
    record.warnings[:0] = entry.value["warnings"]
    return StepResult(record, entry.evidence, 1 if record.errors else 0)


def _finished(step: Step, entry: Entry) -> Finished:
    result = entry.value["result"]
    return Finished(step.stage.result_type, result, digest([result, entry.files]))


def _as_json(outcome: Any) -> Any:
    try:
        return json.loads(json.dumps(outcome, default=_fields))
    except (TypeError, ValueError) as error:
        raise KilnError(f"a stage's outcome must be made of dataclasses and JSON types: {error}") from None


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _outputs(step: Step, folder: Path) -> dict[str, str]:
    hashes = hash_tree(folder)
    stray = [
        name for name in hashes if not any(fnmatch.fnmatchcase(name, each) for each in step.stage.writes)
    ]
    if stray:
        stage = step.stage.__name__
        raise KilnError(f"{stage} wrote {listing(stray)} without declaring it. Add it to {stage}.writes.")
    return hashes


def _failed(errors: list[str]) -> StageRecord:
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    return StageRecord(
        status="failed", reason="".join(errors[:1]).partition("\n")[0] + more, errors=list(errors)
    )
