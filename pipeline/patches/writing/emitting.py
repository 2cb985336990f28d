"""Turn decisions into edits: at each site, in the patches' modules and in the adaptors."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...pysource.source import Source
from .. import marks
from ..analysis.deciding import Decision
from ..analysis.inlining import Inlining, alias_of
from ..analysis.originals import explicit_supers, original_name, supers_in_patch
from ..planning.plan import Plan, Site, Step
from . import comments, spelling
from .edits import Edit, Editor, indent_unit, indentation
from .retiring import Retirement


@dataclass(frozen=True)
class Place:
    """Where a patch's mark is, as lines below the start of an edit."""

    edit: Edit
    mark: int
    function: tuple[int, int] | None = None


class Emitter:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.editors: dict[Source, Editor] = {}
        self.places: dict[int, Place] = {}
        self.runtimes: dict[str, Source] = {}
        """Each copy of the run-time support, with the first module that needs it."""
        self._imported: dict[Source, set[str]] = {}
        self._endings: dict[Source, dict[tuple[str, ...], None]] = {}

    def editor(self, source: Source, steps: Iterable[Step]) -> Editor:
        if source not in self.editors:
            self.editors[source] = Editor(source)
        self.editors[source].patches.update(step.number for step in steps)
        return self.editors[source]

    def retire(self, retirement: Retirement) -> None:
        editor, patch = self.editor(retirement.source, retirement.steps), retirement.steps[0].patch
        editor.comment_above(
            retirement.statement, comments.comment(f"{marks.RETIRED} {patch.patch} on {patch.target}")
        )
        editor.replace(retirement.statement, "pass")

    def keep_original(self, decision: Decision) -> None:
        """Before any patch at the same statement, since a patch's module may save several targets."""
        site, saved, name = decision.site, decision.saved, original_name(decision.site)
        home = site.target.source
        stands_in = site.routed or decision.timing.after
        supers = list(explicit_supers(site)) if stands_in or saved else []
        if not saved and not supers:
            return
        editor = self.editor(home, site.steps)
        editor.after(site.statement, [marks.KEEP, *_guarded(decision, [f"{name} = {site.target.qualname}"])])
        for node in supers:
            editor.replace(node, name)
        for source, statement, local in saved.names:
            line = f"from {home.name} import {name} as {local}"
            self.editor(source, site.steps).beside(statement, [marks.SAVED, line])
        for statement, (source, imports) in saved.statements.items():
            self._show_original(site, source, statement, imports)
        # A patch's module may save namesakes from several modules.
        alias = alias_of(f"original.{site.target.name}")
        for node, (source, _) in saved.expressions.items():
            self.editor(source, site.steps).replace(node, name if source is home else alias)
        for source, statement in dict.fromkeys(saved.expressions.values()):
            lines = [] if source is home else [f"from {home.name} import {name} as {alias}"]
            self.editor(source, site.steps).before(statement, [marks.SAVED, *lines])

    def _show_original(self, site: Site, source: Source, statement: ast.stmt, imports: bool) -> None:
        home, editor = site.target.source, self.editor(source, site.steps)
        undo, arguments = (
            alias_of(f"repatch.{site.target.name}"),
            map(spelling.text, (home.name, site.target.qualname)),
        )
        lines = [
            marks.SAVED,
            *([spelling.module_import(home.name)] if imports else []),
            spelling.runtime_import(home),
        ]
        editor.before(statement, [*lines, f"{undo} = _kiln.unpatched({', '.join(arguments)})"])
        editor.beside(statement, [f"{undo}()"])
        self.runtimes.setdefault(spelling.runtime_package(home), home)

    def mend_supers(self, member: Decision, owner: Decision) -> None:
        """`super(K, self)` takes only a real class, and a conditional class is a stand-in."""
        savers = {source for source, _, _ in owner.saved.names}
        for step in (each for each in member.bound if each.code.source not in savers):
            class_names = list(supers_in_patch(self.plan.index, step, owner.site))
            if class_names and step.code.node:
                editor = self.editor(step.code.source, [step])
                editor.comment_above(step.code.node, marks.SUPER)
                for node in class_names:
                    editor.replace(node, f"{ast.unparse(node)}._kiln_class")

    def bake(self, decision: Decision) -> None:
        site = decision.site
        editor = self.editor(site.target.source, site.steps)
        if decision.dropped and site.statement:
            editor.comment_above(site.statement, marks.DROPPED)
            editor.replace(decision.dropped, "None")
        if decision.inlining:
            self._inline(editor, decision, decision.inlining)
        if decision.bound:
            self._bind(editor, decision)
        for module in decision.timing.after:
            hook = (marks.HOOK, spelling.runtime_import(site.target.source), "_kiln.imported(__name__)")
            if (source := self.plan.index.find(module)) and source.file:
                self.editor(source, site.steps)
                self._endings.setdefault(source, {})[hook] = None
        for package, at_top in decision.order.first:
            self._import_first(package, decision, at_top)

    def finish(self) -> None:
        for source, endings in self._endings.items():
            for lines in sorted(endings, key=lambda each: each[0] == marks.HOOK):
                self.editors[source].append(lines)

    def _inline(self, editor: Editor, decision: Decision, inlining: Inlining) -> None:
        site, step = decision.site, inlining.step
        in_place = site.target.node if inlining.in_place else None
        indent = indentation(editor.lines[in_place.lineno - 1]) if in_place else ""
        mark = [indent + line for line in comments.step_mark(step, "Inlined.")]
        lines = [*mark, *decision.lines]
        if inlining.signature_imports:
            imports = [marks.SIGNATURE, *dict.fromkeys(inlining.signature_imports)]
            if in_place and site.statement:
                editor.before(site.statement, imports)
            else:
                editor.after(site.statement, imports)
        edit = editor.replace_lines(in_place, lines) if in_place else editor.after(site.statement, lines)
        start = edit.text.count("\n") - len(lines)
        self.places[step.number] = Place(edit, start, (start + len(mark), start + len(lines) - 1))
        if decision.imports_at_site and (
            lines := self._new(editor, [spelling.module_import(step.code.module)])
        ):
            editor.after(site.statement, [marks.MODULE, *lines])

    def _new(self, editor: Editor, imports: Sequence[str]) -> list[str]:
        """Those that no site above has written. Sites come in the order of their file."""
        written = self._imported.setdefault(editor.source, set())
        new = [line for line in imports if line not in written]
        written.update(new)
        return new

    def _bind(self, editor: Editor, decision: Decision) -> None:
        site, steps = decision.site, decision.bound
        plain = spelling.is_plain(self.plan, site, decision.timing)
        lines: list[str] = []
        starts = {}
        for step in steps:
            starts[step.number] = len(lines)
            how = "Routed" if step.condition else "Bound by reference"
            lines += comments.step_mark(step, f"{how}: {reason(decision, step)}.")
            lines += spelling.plain_lines(site, step) if plain else []
        if not plain:
            if imports := self._new(editor, spelling.runtime_imports(self.plan, site, steps)):
                editor.after(site.statement, [marks.SUPPORT, *imports])
            lines += spelling.runtime_lines(self.plan, site, steps, decision.timing)
            self.runtimes.setdefault(spelling.runtime_package(site.target.source), site.target.source)
        needs_original = len(site.target.path) > 1 or (site.wrappers and site.uses_original)
        edit = editor.after(site.statement, _guarded(decision, lines) if needs_original else lines)
        first = edit.text.count("\n") - len(lines)
        self.places.update({number: Place(edit, first + start) for number, start in starts.items()})

    def _import_first(self, package: Source, decision: Decision, at_top: bool) -> None:
        lines = (marks.FIRST, spelling.module_import(decision.site.target.module))
        editor = self.editor(package, decision.site.steps)
        if at_top:
            editor.before(next(each for each in package.tree.body if not _is_preamble(each)), lines)
        else:
            self._endings.setdefault(package, {})[lines] = None


def reason(decision: Decision, step: Step) -> str:
    """Why a patch that takes effect is not inlined."""
    if step.condition:
        return f"`{step.condition}` is decided at each call"
    cause = "a wrapper is made by its factory" if step.patch.kind == "wrap" else decision.not_inlined
    if not decision.timing.after:
        return cause
    wait = "until the cycle has closed" if decision.timing.eager else "for first use"
    return f"{cause}; it may wait {wait}, since {decision.timing.reason}"


def _guarded(decision: Decision, lines: Sequence[str]) -> list[str]:
    """A definition under `if` or `try` may not have run."""
    target = decision.site.target
    if target.source.scope.always_binds(target.path[0]):
        return list(lines)
    unit = indent_unit(target.source)
    return [f"if {spelling.text(target.path[0])} in globals():", *(unit + line for line in lines)]


def _is_preamble(node: ast.stmt) -> bool:
    docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")
