"""Capture from source: read the registration calls of trees that cannot be imported."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...pysource.bindings import positional_names
from ...pysource.finder import likely_roots, roots_above
from ...pysource.source import Source, top_package
from ...wording import listing
from .callers import Callers, CodeBody, bodies
from .calls import SPELLINGS, is_spelt
from .features import feature_switch
from .findings import Findings
from .frames import WalkFrame
from .port import Port
from .precedence import settle
from .values import ClassValue, FlagsObject, FunctionValue, Instance, Value, unknown
from .walker import FLAG_NAMES, Walker

_TEST_FOLDERS = {"test", "tests", "tests_extend"}


@dataclass(kw_only=True)
class SourceFindings(Findings):
    """What a capture from source found, and how many of the calls it could read."""

    calls: int = 0
    """The registration calls in the given files, and those that they call into."""
    calls_read: int = 0


def read_source(
    paths: Sequence[Path],
    sources: Sequence[Path] = (),
    *,
    spellings: Sequence[str] = SPELLINGS,
    flag_names: Sequence[str] = FLAG_NAMES,
) -> SourceFindings:
    """Read the adaptors in files and folders. `sources` are import roots, for the code that they use."""
    roots_by_file = {
        file: _import_root(file, path, sources) for path in paths for file in _python_files(path)
    }
    port = Port([*sources, *roots_by_file.values()], spellings)
    callers = Callers(port, list(roots_by_file))
    # A file that is named by itself is an adaptor even if it only assigns.
    named_files = [path for path in paths if path in roots_by_file]
    assigning = [body for file in named_files for body in callers.bodies(file) if body.assigns]
    starts = [*callers.registering(), *assigning]
    adaptors = list(dict.fromkeys(body.module for body in starts))
    port.adaptors.update(adaptors)
    leads = callers.leading_to(starts)
    walker = Walker(port, flag_names, {body.node for body in leads})
    try:
        notes = [*_walk_top_levels(walker, leads), *_walk_the_uncalled(walker, leads)]
    except RecursionError:
        raise InputError("these sources are nested or chained too deeply to be read") from None
    return _findings(walker, adaptors, notes)


def _python_files(path: Path) -> list[Path]:
    if not files.is_dir(path):
        # A mistyped path is refused here, with the nearest name.
        files.read_bytes(path)
        return [path]
    listed = files.find_files(path, "**/*.py")
    found = [file for file in listed if _TEST_FOLDERS.isdisjoint(file.relative_to(path).parts)]
    if not found:
        raise InputError(Problem("holds no Python file", files.show(path)))
    return found


def _import_root(file: Path, given: Path, sources: Sequence[Path]) -> Path:
    """The folder that a file is imported from. `given` is the path by which the user named it."""
    if declared := roots_above(file, sources):
        return declared[-1]
    above_its_packages = likely_roots(file)[-1]
    if above_its_packages != file.parent:
        return above_its_packages
    folder = given if files.is_dir(given) else given.parent
    here = Path.cwd()
    if folder.is_relative_to(here) and all(part.isidentifier() for part in folder.relative_to(here).parts):
        return here
    return folder


def _walk_top_levels(walker: Walker, leads: list[CodeBody]) -> Iterator[Problem]:
    """Walk each module that no earlier one has imported, and give notes on what that assumes."""
    adaptors = []
    for body in leads:
        if body.path or body.node in walker.entered:
            continue
        before = len(walker.recorder.records)
        walker.load(body.module)
        if new := walker.recorder.records[before:]:
            [(main_file, _)] = Counter(record.patch.manifest for record in new).most_common(1)
            adaptors.append(main_file)
            if body.is_used:
                yield Problem("it was read as if it is always imported", body.module.label)
    if len(adaptors) > 1:
        yield Problem(f"{listing(adaptors)} were all read, but may not be meant to run together")


def _walk_the_uncalled(walker: Walker, leads: list[CodeBody]) -> Iterator[Problem]:
    """Walk each function that nothing has called, and give a note on those that patch."""
    recorder = walker.recorder
    recorder.settled = frozenset(recorder.seen)
    for body in leads:
        if not body.path or body.node in walker.entered or _is_manager(body, walker.port):
            continue
        before = len(recorder.records)
        _call_unseen(walker, body)
        if len(recorder.records) > before:
            message = f"no call of {'.'.join(body.path)} was found, so it was read as if it is called"
            yield Problem(message, body.module.label, body.line)


def _call_unseen(walker: Walker, body: CodeBody) -> None:
    """Call a function with unknown arguments; a method, on a new object of its class."""
    namespace = walker.lookup.top_level(body.module)
    frame: WalkFrame | None = WalkFrame(namespace)
    value = namespace.names.get(body.path[0])
    for name in body.path[1:]:
        if value is None:
            return
        if isinstance(value, ClassValue) and name == body.path[-1]:
            value = walker.instantiate(value, [], {}, WalkFrame(namespace, quiet=True))
        if isinstance(value, Instance):
            frame = WalkFrame(namespace).under(feature_switch(value))
        value = walker.lookup.member(value, name)
    if frame and isinstance(value, FunctionValue) and value.node is body.node:
        walker.enter(value, [], _made_up_arguments(walker, value), frame)


def _made_up_arguments(walker: Walker, function: FunctionValue) -> dict[str, Value]:
    names = [*positional_names(function.node), *(keyword.arg for keyword in function.node.args.kwonlyargs)]
    if function.receiver is not None:
        names = names[1:]
    arguments: dict[str, Value] = {}
    for name in names:
        arguments[name] = FlagsObject() if walker.names_flags(name) else unknown(f"the parameter `{name}`")
    return arguments


def _findings(walker: Walker, adaptors: list[Source], notes: list[Problem]) -> SourceFindings:
    port, recorder = walker.port, walker.recorder
    sites = {site: module for module in adaptors for site in port.sites[module]}
    for module, calls in port.sites.items():
        sites.update((site, module) for site in calls if site in recorder.seen)
    recorded = {record.site for record in recorder.records}
    read = {site for site in sites if site in recorded and site not in recorder.unread}

    left_out = [*port.problems.values(), *recorder.unread.values()]
    for site, module in sites.items():
        if site not in recorded and site not in recorder.unread:
            message = f"`{ast.unparse(site)[:80]}`: {_why_unreached(site, module, port)}"
            left_out.append(Problem(message, module.label, site.lineno))

    patches, precedence_notes = settle(recorder.records)
    packages = {top_package(patch.target) for patch in patches}
    if absent := sorted(package for package in packages if not port.has_source(package)):
        message = f"no source was given for {listing(absent, 20)}, so those targets were not looked up"
        notes.append(Problem(message))
    return SourceFindings(
        patches=patches,
        left_out=sorted(left_out, key=lambda problem: (problem.file or "", problem.line or 0)),
        notes=[*notes, *_inside_try(sites, read), *precedence_notes],
        calls=len(sites),
        calls_read=len(read),
    )


def _is_manager(body: CodeBody, port: Port) -> bool:
    """Whether a function is itself what registration calls call."""
    return is_spelt(".".join(body.path), port.spellings)


def _why_unreached(site: ast.Call, module: Source, port: Port) -> str:
    if any(body.registers and _is_manager(body, port) for body in bodies(module, [site])):
        return "it only passes on the arguments of the registration calls that were read"
    return "it never runs, or only in a way that cannot be followed"


def _inside_try(sites: dict[ast.Call, Source], read: set[ast.Call]) -> Iterator[Problem]:
    for module in dict.fromkeys(sites.values()):
        for node in ast.walk(module.tree):
            if isinstance(node, ast.Try) and node.handlers:
                inside = (part for statement in (*node.body, *node.orelse) for part in ast.walk(statement))
                if not read.isdisjoint(inside):
                    message = "the registrations in this `try` were read as if it never raises"
                    yield Problem(message, module.label, node.lineno)
