"""A sweep's page: what failed, each job, and which variant needs which operator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from .. import files
from ..formats.run import JobRecord, SweepRecord
from ..wording import count, listing
from .documents.backend import plan_section
from .folders import RunFolder, Sweep
from .html.markup import Content, tag
from .html.page import NAME, Section, write_page
from .html.widgets import (
    Tile,
    code_list,
    file_link,
    folded,
    note,
    notices,
    row,
    searchable,
    status_badge,
    summaries,
    table,
    tiles,
)
from .matrix import matrix_section
from .phrases import duration


def write_sweep_page(sweep: Sweep) -> None:
    """Write `report.html` into the sweep's folder."""
    record, places = sweep.record, sweep.job_folders()
    folders = {name: RunFolder(place, for_report=True) for name, place in places.items()}
    names = {job.name: _linked(job.name, places) for job in record.jobs}
    matrix = matrix_section(folders)
    plan = plan_section(RunFolder(sweep.path, for_report=True).backend_plan, names)
    jobs = _jobs(record.jobs, names, folders)
    # The findings are made last, so that they can name a file that could not be read.
    sections = [_findings(record, names, folders), plan, jobs, _union(record, names), matrix]
    write_page(sweep.path, "sweep", f"Sweep of {count(len(names), 'job')}", record, [], sections)


def _linked(name: str, places: Mapping[str, Path]) -> Content:
    if name in places and files.is_file(places[name] / NAME):
        return file_link(f"{name}/{NAME}", name)
    return name


def _findings(record: SweepRecord, names: Mapping[str, Content], folders: Mapping[str, RunFolder]) -> Section:
    errors = [(names[job.name], job.cause or "failed") for job in record.jobs if job.status == "failed"]
    warnings = [("", text) for text in record.notes]
    for folder in folders.values():
        warnings += [("left out of this report", str(problem)) for problem in folder.problems]
    warnings += _job_warnings(folders)
    body = [notices("error", errors), notices("warning", warnings), tiles(_figures(record))]
    return Section("Findings", body, len(errors) + len(warnings) or None)


def _figures(record: SweepRecord) -> Iterator[Tile]:
    tally = Counter(job.status for job in record.jobs)
    yield Tile(f"{tally.pop('ok', 0):,}", f"of {count(len(record.jobs), 'job')} succeeded", "jobs")
    for status, number in tally.items():
        yield Tile(f"{number:,}", status, "jobs")
    if record.union:
        yield Tile(f"{record.union.operators:,}", "operators in the union", "union")
    if stages := [status for job in record.jobs for status in job.stages.values()]:
        yield Tile(f"{stages.count('cached'):,}", f"of {count(len(stages), 'stage')} cached", "jobs")


def _job_warnings(folders: Mapping[str, RunFolder]) -> list[tuple[str, str]]:
    """Each once, with the jobs that it befell."""
    jobs: dict[str, dict[str, None]] = {}
    for name, folder in folders.items():
        for stage in folder.stages.values():
            for text in stage.warnings:
                jobs.setdefault(text, {})[name] = None
    return [(listing(names), text) for text, names in jobs.items()]


def _jobs(jobs: list[JobRecord], names: Mapping[str, Content], folders: Mapping[str, RunFolder]) -> Section:
    rows = [_job_row(job, names[job.name], folders.get(job.name)) for job in jobs]
    legend = [(status_badge(status), " ") for status in ("built", "cached", "failed", "skipped")]
    grid = table("jobs.cards", ["Job", "Status", "Time", "Stages"], rows)
    body = [
        note("Each name leads to the job's report. Stages are ", legend),
        searchable(grid, "jobs", "Search the jobs"),
    ]
    return Section("Jobs", body, len(jobs))


def _job_row(job: JobRecord, name: Content, folder: RunFolder | None) -> Content:
    overrides = [tag("div.note", text) for text in job.overrides if text != f"variant={job.name}"]
    stages: list[Content] = [(status_badge(status, stage), " ") for stage, status in job.stages.items()]
    if job.cause:
        stages.append(tag("div.cause", job.cause))
    if folder and (findings := summaries(folder.stages)):
        stages.append(folded("Findings", findings))
    time = duration(job.seconds) if job.seconds else None
    return row([tag("code", name), overrides], status_badge(job.status), time, stages)


def _union(record: SweepRecord, names: Mapping[str, Content]) -> Section | None:
    if record.union is None:
        if all(job.status == "ok" for job in record.jobs):
            return None
        return Section("Union", note("A union is written only if every job succeeds."))
    rows = [
        row(
            tag("code", names.get(variant.name, variant.name)),
            f"{variant.operators:,}",
            f"+{len(variant.adds):,}" if variant.adds else "0",
            code_list(variant.adds),
        )
        for variant in record.union.variants
    ]
    links = [file_link(f"{record.union_folder}/{name}", name) for name in record.outputs]
    body = [
        note("One selection serves all the jobs. Each adds the operators that no other job selects."),
        table("union", ["Job", "Selects", "Adds", "Only this job needs"], rows),
        tag("div.panels", folded(count(len(links), "file"), code_list(links, shown=20))),
    ]
    return Section("Union", body)
