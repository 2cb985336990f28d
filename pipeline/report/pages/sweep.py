"""A sweep's page: what failed, each job, and which variant needs which operator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ... import files
from ...wording import count, listing
from ..folders import Folder, Sweep
from ..formats import Job, SweepRecord
from ..phrases import duration
from .document import NAME, Section, write_document
from .markup import Content, tag
from .matrix import matrix_section
from .widgets import (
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


def write_page(sweep: Sweep) -> None:
    record, places = sweep.record, sweep.job_folders()
    folders = {name: Folder(place, for_report=True) for name, place in places.items()}
    names = {job["name"]: _linked(job["name"], places) for job in record["jobs"]}
    matrix = matrix_section(folders)
    jobs = _jobs(record["jobs"], names, folders)
    # The findings are made last, so that they can name a file that could not be read.
    sections = [_findings(record, names, folders), jobs, _union(record, names), matrix]
    write_document(sweep.path, "sweep", f"Sweep of {count(len(names), 'job')}", record, [], sections)


def _linked(name: str, places: Mapping[str, Path]) -> Content:
    has_report = name in places and files.is_file(places[name] / NAME)
    return file_link(f"{name}/{NAME}", name) if has_report else name


def _findings(record: SweepRecord, names: Mapping[str, Content], folders: Mapping[str, Folder]) -> Section:
    jobs = record["jobs"]
    errors = [(names[job["name"]], job["cause"] or "failed") for job in jobs if job["status"] == "failed"]
    warnings = [("", text) for text in record["notes"]]
    warnings += [("left out of this report", str(x)) for each in folders.values() for x in each.problems]
    warnings += _job_warnings(folders)
    tally = Counter(job["status"] for job in jobs)
    figures = [(f"{tally.pop('ok', 0):,}", f"of {count(len(jobs), 'job')} succeeded", "jobs")]
    figures += [(f"{number:,}", status, "jobs") for status, number in tally.items()]
    if union := record["union"]:
        figures.append((f"{union['operators']:,}", "operators in the union", "union"))
    if stages := [status for job in jobs for status in job["stages"].values()]:
        figures.append((f"{stages.count('cached'):,}", f"of {count(len(stages), 'stage')} cached", "jobs"))
    body = [notices("error", errors), notices("warning", warnings), tiles(figures)]
    return Section("Findings", body, len(errors) + len(warnings) or None)


def _job_warnings(folders: Mapping[str, Folder]) -> list[tuple[str, str]]:
    """Each once, with the jobs that it befell."""
    jobs: dict[str, dict[str, None]] = {}
    for name, folder in folders.items():
        for stage in folder.stages.values():
            for text in stage["warnings"]:
                jobs.setdefault(text, {})[name] = None
    return [(listing(names), text) for text, names in jobs.items()]


def _jobs(jobs: list[Job], names: Mapping[str, Content], folders: Mapping[str, Folder]) -> Section:
    rows = [_job_row(job, names[job["name"]], folders.get(job["name"])) for job in jobs]
    legend = [(status_badge(each), " ") for each in ("built", "cached", "failed", "skipped")]
    grid = table("jobs.cards", ["Job", "Status", "Time", "Stages"], rows)
    body = [
        note("Each name leads to the job's report. Stages are ", legend),
        searchable(grid, "jobs", "Search the jobs"),
    ]
    return Section("Jobs", body, len(jobs))


def _job_row(job: Job, name: Content, folder: Folder | None) -> Content:
    overrides = [tag("div.note", each) for each in job["overrides"] if each != f"variant={job['name']}"]
    found = summaries(folder.stages) if folder else None
    stages = [
        [(status_badge(status, stage), " ") for stage, status in job["stages"].items()],
        tag("div.cause", job["cause"]) if job["cause"] else None,
        folded("Findings", found) if found else None,
    ]
    time = duration(job["seconds"]) if job["seconds"] else None
    return row([tag("code", name), overrides], status_badge(job["status"]), time, stages)


def _union(record: SweepRecord, names: Mapping[str, Content]) -> Section | None:
    union = record["union"]
    if union is None:
        failed = any(job["status"] != "ok" for job in record["jobs"])
        return Section("Union", note("A union is written only if every job succeeds.")) if failed else None
    rows = [
        row(
            tag("code", names.get(each["name"], each["name"])),
            f"{each['operators']:,}",
            f"+{len(each['adds']):,}" if each["adds"] else "0",
            code_list(each["adds"]),
        )
        for each in union["variants"]
    ]
    links = [file_link(f"merge_selective/{name}", name) for name in record["outputs"]]
    body = [
        note("One selection serves all the jobs. Each adds the operators that no other job selects."),
        table("union", ["Job", "Selects", "Adds", "Only this job needs"], rows),
        tag("div.panels", folded(count(len(links), "file"), code_list(links, shown=20))),
    ]
    return Section("Union", body)
