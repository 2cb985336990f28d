"""Capture from source: read the registration calls of trees that cannot be imported."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import files
from ...errors import InputError, Problem
from ...wording import listing
from .callers import Body, Callers, bodies
from .calls import SPELLINGS, is_spelt
from .expressions import Frame
from .findings import Findings
from .modules import Module, Modules, import_root
from .ordering import settle
from .values import Class, Constant, Flags, Function, Instance, Value, unknown
from .walker import FLAG_NAMES, Walker

_TEST_FOLDERS = ("test", "tests", "tests_extend")


@dataclass(kw_only=True)
class SourceFindings(Findings):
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
    located = {
        file: import_root(file, sources) or _folder(path) for path in paths for file in _python_files(path)
    }
    modules = Modules([*dict.fromkeys([*sources, *located.values()])], spellings)
    callers = Callers(modules, list(located))
    # A file that is named by itself is an adaptor even if it only assigns.
    assigning = [body for path in paths if path in located for body in callers.bodies(path) if body.assigns]
    starts = [*callers.registering(), *assigning]
    for body in starts:
        body.module.is_adaptor = True
    leads = callers.leading_to(starts)
    walker = Walker(modules, flag_names, {body.node for body in leads})
    try:
        notes = [*_walk_top_levels(walker, leads), *_walk_the_uncalled(walker, leads)]
    except RecursionError:
        raise InputError("these sources are nested or chained too deeply to be read") from None
    return _findings(walker, list(dict.fromkeys(body.module for body in starts)), notes)


def _folder(path: Path) -> Path:
    """The import root of files that are in no package."""
    folder = path if files.is_dir(path) else path.parent
    here = Path.cwd()
    importable = folder.is_relative_to(here) and all(map(str.isidentifier, folder.relative_to(here).parts))
    return here if importable else folder


def _python_files(path: Path) -> list[Path]:
    if not files.is_dir(path):
        files.read_bytes(path)
        return [path]
    found = [
        file
        for file in files.find_files(path, "**/*.py")
        if not set(file.relative_to(path).parts).intersection(_TEST_FOLDERS)
    ]
    if not found:
        raise InputError(Problem("holds no Python file", files.show(path)))
    return found


def _walk_top_levels(walker: Walker, leads: list[Body]) -> Iterator[Problem]:
    adaptors = []
    for body in leads:
        if not body.path and body.node not in walker.entered:
            before = len(walker.recorder.records)
            walker.load(body.module)
            if new := walker.recorder.records[before:]:
                adaptors.append(Counter(each.patch.manifest for each in new).most_common(1)[0][0])
                if body.is_used:
                    yield Problem("it was read as if it is always imported", body.module.label)
    if len(adaptors) > 1:
        yield Problem(f"{listing(adaptors)} were all read, but may not be meant to run together")


def _walk_the_uncalled(walker: Walker, leads: list[Body]) -> Iterator[Problem]:
    recorder = walker.recorder
    recorder.settled = frozenset(recorder.seen)
    for body in leads:
        if body.path and body.node not in walker.entered and not _is_manager(body, walker.modules.spellings):
            before = len(recorder.records)
            _call_unseen(walker, body)
            if len(recorder.records) > before:
                message = f"no call of {'.'.join(body.path)} was found, so it was read as if it is called"
                yield Problem(message, body.module.label, body.line)


def _call_unseen(walker: Walker, body: Body) -> None:
    scope = walker.names.top_level(body.module)
    frame: Frame | None = Frame(scope)
    value: Value | None = scope.names.get(body.path[0])
    owner = None
    for name in body.path[1:]:
        owner = value
        if isinstance(value, Class) and name == body.path[-1]:
            owner = walker.instantiate(value, [], {}, Frame(scope, quiet=True))
        value = owner and walker.names.member(owner, name)
    if isinstance(owner, Instance):
        frame = Frame(scope).under(_feature_switch(owner))
    if isinstance(value, Function) and value.node is body.node and frame:
        signature = value.node.args
        names = [each.arg for each in (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)]
        named: dict[str, Value] = {
            name: Flags() if walker.names_flags(name) else unknown(f"the parameter `{name}`")
            for name in names[value.receiver is not None :]
        }
        walker.enter(value, [], named, frame)


def _feature_switch(feature: Instance) -> ast.expr:
    """MindSpeed runs a feature when its own flag is set, or always at optimization level 0."""
    name, level = (feature.attributes.get(key) for key in ("feature_name", "optimization_level"))
    if not isinstance(name, Constant) or level == Constant(0):
        return ast.Constant(True)
    arguments: list[ast.expr] = [ast.Name("flags", ast.Load()), ast.Constant(name.value), ast.Constant(None)]
    return ast.Call(ast.Name("builtins.getattr", ast.Load()), arguments, [])


def _findings(walker: Walker, scanned: list[Module], notes: list[Problem]) -> SourceFindings:
    recorder = walker.recorder
    left_out = [*walker.modules.problems, *recorder.unread.values()]
    sites = {site: module for module in scanned for site in module.sites}
    for module in walker.modules.parsed():
        sites.update((site, module) for site in module.sites if site in recorder.seen)
    read = {record.site for record in recorder.records}.intersection(sites).difference(recorder.unread)
    for site, module in sites.items():
        if site not in read and site not in recorder.unread:
            reason = _why_unreached(site, module, walker.modules.spellings)
            left_out.append(Problem(f"`{ast.unparse(site)[:80]}`: {reason}", module.label, site.lineno))
    patches, ordering_notes = settle(recorder.records)
    packages = {patch.target.partition(".")[0] for patch in patches}
    if absent := sorted(name for name in packages if not walker.modules.path_of(name)):
        message = f"no source was given for {listing(absent, 20)}, so those targets were not looked up"
        notes.append(Problem(message))
    return SourceFindings(
        patches=patches,
        left_out=sorted(left_out, key=lambda each: (each.file or "", each.line or 0)),
        notes=[*notes, *_inside_try(sites, read), *ordering_notes],
        calls=len(sites),
        calls_read=len(read),
    )


def _is_manager(body: Body, spellings: Sequence[str]) -> bool:
    """Whether a function is itself what registration calls call."""
    return is_spelt(".".join(body.path), spellings)


def _why_unreached(site: ast.Call, module: Module, spellings: Sequence[str]) -> str:
    if any(_is_manager(body, spellings) and site in ast.walk(body.node) for body in bodies(module)):
        return "it only passes on the arguments of the registration calls that were read"
    return "it never runs, or only in a way that cannot be followed"


def _inside_try(sites: dict[ast.Call, Module], read: set[ast.AST]) -> Iterator[Problem]:
    for module in dict.fromkeys(sites.values()):
        for node in ast.walk(module.tree):
            if isinstance(node, ast.Try) and node.handlers:
                inner = (each for statement in (*node.body, *node.orelse) for each in ast.walk(statement))
                if not read.isdisjoint(inner):
                    message = "the registrations in this `try` were read as if it never raises"
                    yield Problem(message, module.label, node.lineno)
