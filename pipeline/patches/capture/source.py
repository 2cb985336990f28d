"""Capture from source: read the patches of trees that cannot be imported."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...memory import without_collection
from ...pysource.bindings import Function, all_statements, assigned_attributes
from ...pysource.finder import likely_roots, roots_above
from ...pysource.source import Source, is_standard, top_package
from ...wording import listing
from .callers import Callers, CodeBody, bodies
from .calls import SPELLINGS, is_spelt
from .entries import EntryPoints
from .findings import Findings
from .glue import SourceGlue
from .port import Port
from .precedence import settle
from .walker import FLAG_NAMES, Walker

_TEST_FOLDERS = {"test", "tests", "tests_extend"}
_NEVER_RUNS = "it never runs, or only in a way that cannot be followed"
_IMPORTED_PACKAGE = re.compile(rb"^\s*(?:from|import) +(\w+)", re.MULTILINE)


@dataclass(kw_only=True)
class SourceFindings(Findings):
    """What a capture from source found, and how many of the calls it could read."""

    calls: int = 0
    """The registration calls in the given files, and those that they call into."""
    calls_read: int = 0
    glue_files: dict[str, str] = field(default_factory=dict)
    """The source that some records name, by its path below an import root."""


@without_collection()
def read_source(
    paths: Sequence[Path],
    sources: Sequence[Path] = (),
    *,
    spellings: Sequence[str] = SPELLINGS,
    flag_names: Sequence[str] = FLAG_NAMES,
    patcher: str | None = None,
    environment: Sequence[Path] = (),
    glue: str | None = None,
) -> SourceFindings:
    """Read the adaptors in files and folders.

    `sources` are import roots for the code that they use, and `environment` has further ones for their
    targets. A `patcher` that is in these files is the only entry point. Without a name for the `glue`
    package, a patch that needs one is left out.
    """
    roots = {file: _import_root(file, path, sources) for path in paths for file in _python_files(path)}
    port = Port([*sources, *roots.values()], spellings, environment)
    callers = Callers(port, [*roots, *_borrowed_files(port, list(roots))])
    registering = callers.registering()
    # A file that is named by itself is an adaptor even if it only assigns, and so is a folder without calls.
    named = [path for path in paths if path in roots]
    has_calls = any(body.module.file in roots for body in registering)
    starts = [*registering, *callers.assigning(named if has_calls else list(roots))]
    port.adaptors.update(body.module for body in starts)
    leads = callers.leading_to([*starts, *callers.listing(registering)])
    writer = SourceGlue(glue) if glue else None
    walker = Walker(port, flag_names, {body.node for body in leads}, writer)
    entries = EntryPoints(walker, leads)
    notes: list[Problem] = []
    fillers = callers.top_levels_calling([body for body in leads if body.fills_list and body.path])
    try:
        notes += entries.walk_feature_list([body.module for body in fillers if body.module.file in roots])
        if patcher is None or not entries.walk_patcher(patcher):
            notes += entries.walk_top_levels({body.module for body in leads if body.module.file in roots})
            notes += entries.walk_functions(_callable_by_the_user(walker, leads, roots, named))
    except RecursionError:
        raise InputError("these sources are nested or chained too deeply to be read") from None
    found = _findings(walker, [body for body in starts if body.module.file in roots], notes)
    if writer:
        found.glue_files = writer.files({patch.patch for patch in found.patches})
    return found


def _borrowed_files(port: Port, given: list[Path]) -> list[Path]:
    """List the files of each other package on the roots that the port imports, and that registers patches."""
    imported = {name.decode() for file in given for name in _IMPORTED_PACKAGE.findall(files.read_bytes(file))}
    borrowed = []
    for name in sorted(imported):
        folders = [root / name for root in port.index.finder.roots if files.is_dir(root / name)]
        own = [file for folder in folders[:1] for file in files.find_files(folder, "**/*.py")]
        if set(given).isdisjoint(own) and any(port.may_register(files.read_bytes(file)) for file in own):
            borrowed += own
    return borrowed


def _callable_by_the_user(
    walker: Walker, leads: list[CodeBody], given: Collection[Path], named: list[Path]
) -> set[CodeBody]:
    """Choose the functions that may be entry points, although no call of them was found."""
    own = [body for body in leads if body.module.file in given]
    imported = {name.rpartition(".")[2] for body in own for name in body.imports}
    borrowed = [body for body in leads if body.path and body.path[0] in imported and body not in own]
    if any(body.registers for body in own) or not walker.recorder.records:
        return {*own, *borrowed}
    # In a folder that patches as it is imported, other functions that assign run with the model.
    return {body for body in own if body.module.file in named}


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


def _findings(walker: Walker, starts: list[CodeBody], notes: list[Problem]) -> SourceFindings:
    port, recorder = walker.port, walker.recorder
    sites = {site: body.module for body in starts for site in port.sites[body.module]}
    for module, calls in port.sites.items():
        sites.update((site, module) for site in calls if site in recorder.seen)
    recorded = {record.site for record in recorder.records}
    read = {site for site in sites if site in recorded and site not in recorder.unread}

    left_out = [*port.problems.values(), *recorder.unread.values()]
    for site, module in sites.items():
        if site not in recorded and site not in recorder.unread:
            message = f"`{ast.unparse(site)[:80]}`: {_why_unreached(site, module, port)}"
            left_out.append(Problem(message, module.label, site.lineno))

    left_out += _unreached_assignments(walker, starts)
    settled = settle(recorder.records, port.libraries)
    left_out += [*settled.left_out, *_twins(walker)]
    packages = {top_package(patch.target) for patch in settled.patches}
    if absent := sorted(
        name for name in packages if not (port.libraries.has_source(name) or is_standard(name))
    ):
        message = f"no source was given for {listing(absent, 20)}, so those targets were not looked up"
        notes.append(Problem(message))
    return SourceFindings(
        patches=settled.patches,
        left_out=sorted(left_out, key=lambda problem: (problem.file or "", problem.line or 0)),
        notes=[*notes, *_inside_try(sites, read), *settled.notes],
        calls=len(sites),
        calls_read=len(read),
    )


def _twins(walker: Walker) -> Iterator[Problem]:
    """MindSpeed also rebinds what only has the name and the value of its target, if it is loaded by then."""
    named = {record.definition for record in walker.recorder.records}
    for record in walker.recorder.records:
        for twin in [] if record.assigned else walker.port.libraries.twins_of(record.patch.target):
            if twin not in named:
                named.add(twin)
                message = (
                    f"{twin}: it gets the patch of {record.patch.target} if its module is loaded by then"
                )
                yield Problem(message, record.patch.manifest, record.patch.line)


def _unreached_assignments(walker: Walker, starts: list[CodeBody]) -> Iterator[Problem]:
    """Name each body that sets attributes of something imported, and that no walk has come to."""
    for body in starts:
        if body.node in walker.entered or not body.assigns:
            continue
        statements = list(all_statements(body.node))
        if not body.path:
            inner = {
                part for node in statements if isinstance(node, Function) for part in all_statements(node)
            }
            statements = [node for node in statements if node not in inner]
        imported = {name.rpartition(".")[2] for name in body.imports} | {
            name for name, bindings in body.module.scope.names.items() if bindings[-1].kind == "import"
        }
        assigned = [
            (".".join(path), statement.lineno)
            for statement in statements
            for path, value in assigned_attributes(statement)
            if path[0] in imported and not isinstance(value, ast.Constant)
        ]
        if assigned:
            names = listing(dict.fromkeys(name for name, _ in assigned), 5)
            yield Problem(f"the assignment to {names}: {_NEVER_RUNS}", body.module.label, assigned[0][1])


def _is_manager(body: CodeBody, port: Port) -> bool:
    """Whether a function is itself what registration calls call."""
    return is_spelt(".".join(body.path), port.spellings)


def _why_unreached(site: ast.Call, module: Source, port: Port) -> str:
    if any(body.registers and _is_manager(body, port) for body in bodies(module, [site])):
        return "it only passes on the arguments of the registration calls that were read"
    return _NEVER_RUNS


def _inside_try(sites: dict[ast.Call, Source], read: set[ast.Call]) -> Iterator[Problem]:
    for module in dict.fromkeys(sites.values()):
        for node in ast.walk(module.tree):
            if isinstance(node, ast.Try) and node.handlers:
                inside = (part for statement in (*node.body, *node.orelse) for part in ast.walk(statement))
                if not read.isdisjoint(inside):
                    message = "the registrations in this `try` were read as if it never raises"
                    yield Problem(message, module.label, node.lineno)
