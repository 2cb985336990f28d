"""Turn strategies into edits: at each site, in the patches' modules and in the adaptors."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...pysource.source import Source
from ...pysource.tables import FOREIGN_TABLE
from .. import marks
from ..analysis.decorators import decorator_arguments
from ..analysis.generated_names import alias_of, module_import
from ..analysis.import_order import EarlyImport
from ..analysis.inliner.text import InlinedPatch
from ..analysis.registrations import RetiredRegistration
from ..analysis.saves import PossibleSave, SavedImport
from ..analysis.strategy import SiteStrategy
from ..analysis.supers import supers_in_original
from ..planner.plan import PatchSite, Plan, PlanStep, original_name
from ..planner.runtime_text import RUNTIME, quoted, runtime_import, runtime_package
from ..rewrite.editor import FileEditor, TextEdit
from ..rewrite.layout import indent_unit
from . import comments, statements
from .real_classes import rewrite_class_uses


@dataclass(frozen=True)
class MarkPosition:
    """Where a patch is in its baked file, as lines below the start of an edit."""

    edit: TextEdit
    mark_offset: int
    function_offsets: tuple[int, int] | None = None

    @property
    def mark_line(self) -> int:
        """The line of its mark, once the file is rendered."""
        return self.edit.line + self.mark_offset

    @property
    def function_lines(self) -> tuple[int, int] | None:
        """The first and last line of an inlined patch, once the file is rendered."""
        if self.function_offsets is None:
            return None
        first, last = self.function_offsets
        return self.edit.line + first, self.edit.line + last


class Emitter:
    """Collects the edits of one bake."""

    def __init__(self, plan: Plan) -> None:
        self.editors: dict[Source, FileEditor] = {}
        self.edited_for: defaultdict[Source, set[PlanStep]] = defaultdict(set)
        """The patches that each file is changed for."""
        self.positions: dict[PlanStep, MarkPosition] = {}
        self.runtimes: dict[str, Source] = {}
        """Each copy of the run-time support, with the first module that needs it."""
        self._plan = plan
        self._written_imports: defaultdict[Source, set[str]] = defaultdict(set)
        self._final_blocks: defaultdict[Source, list[tuple[str, ...]]] = defaultdict(list)

    def emit(self, registrations: Iterable[RetiredRegistration], strategies: Sequence[SiteStrategy]) -> None:
        """Make all the edits. `strategies` come in the order of their files."""
        for registration in registrations:
            self._retire(registration)
        # Before any patch at the same statement, since a patch's module may save several targets.
        for strategy in strategies:
            self._import_table(strategy.site)
            self._keep_original(strategy)
        for strategy in strategies:
            self._apply_patches(strategy)
        self._give_real_classes(strategies)
        for source, blocks in self._final_blocks.items():
            # The hook says that the module has finished, so it goes last.
            for block in sorted(dict.fromkeys(blocks), key=lambda block: block[0] == marks.HOOK):
                self.editors[source].append(block)

    def _editor(self, source: Source, steps: Iterable[PlanStep]) -> FileEditor:
        if source not in self.editors:
            self.editors[source] = FileEditor(source)
        self.edited_for[source].update(steps)
        return self.editors[source]

    def _add_final_block(self, source: Source, steps: Iterable[PlanStep], *lines: str) -> None:
        self._editor(source, steps)
        self._final_blocks[source].append(lines)

    def _require_runtime(self, source: Source) -> None:
        self.runtimes.setdefault(runtime_package(source), source)

    def _import_once(self, site: PatchSite, mark: str, imports: Sequence[str]) -> None:
        """Write the imports that no site above has written."""
        home = site.target.source
        missing = [line for line in imports if line not in self._written_imports[home]]
        if missing:
            self._written_imports[home].update(missing)
            self._editor(home, site.steps).insert_block_after(site.statement, [mark, *missing])

    def _retire(self, registration: RetiredRegistration) -> None:
        editor = self._editor(registration.source, registration.steps)
        editor.comment_above(registration.statement, comments.retired_mark(registration.steps[0].patch))
        editor.replace(registration.statement, "pass")

    def _keep_original(self, strategy: SiteStrategy) -> None:
        """Give the original a name of its own, and point at it whatever still means the original."""
        site = strategy.site
        saved = strategy.saved
        home = site.target.source
        name = original_name(site.target)
        has_proxy = site.routed or bool(strategy.bind_time.after)
        supers = supers_in_original(site) if has_proxy or saved else []
        handed_on = decorator_arguments(self._plan.index, site.target)
        if not saved and not supers and not handed_on:
            return
        editor = self._editor(home, site.steps)
        assignment = _if_defined(site, [f"{name} = {_reading(site)}"])
        editor.insert_block_after(site.statement, [marks.KEEP, *assignment])
        for node in supers:
            editor.replace(node, name)
        for argument, statement in handed_on.items():
            if argument not in saved.expressions:
                editor.insert_before(statement, [marks.DECORATOR, runtime_import(home)])
                editor.replace(argument, f"{RUNTIME}.for_decorator({argument.id}, {name})")
                self._require_runtime(home)

        for saved_import in saved.imports:
            lines = [marks.SAVED, f"from {home.name} import {name} as {saved_import.name}"]
            self._editor(saved_import.source, site.steps).insert_after(saved_import.statement, lines)
            if saved_import.until_imported:
                self._follow_patch(site, saved_import)
        for statement, save in saved.statements.items():
            self._unpatch_around(site, statement, save)
        # A patch's module may save namesakes from several modules.
        alias = _original_alias(site)
        for node, read in saved.expressions.items():
            self._editor(read.source, site.steps).replace(node, name if read.source is home else alias)
        for read in dict.fromkeys(saved.expressions.values()):
            lines = [marks.SAVED]
            if read.source is not home:
                lines.append(f"from {home.name} import {name} as {alias}")
            self._editor(read.source, site.steps).insert_before(read.statement, lines)

    def _follow_patch(self, site: PatchSite, saved: SavedImport) -> None:
        """End a patch's module by giving it the patch, under the name that was the original while it ran."""
        source, name = saved.source, saved.name
        lines = [statements.from_import(site.target.module, site.target.qualname, name)]
        bindings = source.scope.names.get(name, ())
        is_certain = saved.statement in source.tree.body and name not in source.rebound
        if not is_certain or any(binding.kind != "import" for binding in bindings):
            alias = _original_alias(site)
            keep = statements.from_import(site.target.module, original_name(site.target), alias)
            self._editor(source, site.steps).insert_after(saved.statement, [keep])
            test = f"if globals().get({quoted(name)}) is globals().get({quoted(alias)}, ...):"
            lines = [test, indent_unit(source) + lines[0]]
        self._add_final_block(source, site.steps, marks.FOLLOWS, *lines)

    def _import_table(self, site: PatchSite) -> None:
        """Give a name for its table to a module that sets an entry in another module's."""
        if site.entry and site.entry.path[0].startswith(FOREIGN_TABLE):
            table = site.entry.table
            line = statements.from_import(table.module, table.path[0], site.entry.path[0])
            self._import_once(site, marks.TABLE, [line])

    def _unpatch_around(self, site: PatchSite, statement: ast.stmt, save: PossibleSave) -> None:
        """Put the original back while a statement runs."""
        home = site.target.source
        undo = alias_of(f"repatch.{site.target.name}")
        lines = [marks.SAVED]
        if save.imports_module:
            lines.append(module_import(home.name))
        lines.append(runtime_import(home))
        lines.append(f"{undo} = {RUNTIME}.unpatched({quoted(home.name)}, {quoted(site.target.qualname)})")
        editor = self._editor(save.source, site.steps)
        editor.insert_before(statement, lines)
        editor.insert_after(statement, [f"{undo}()"])
        self._require_runtime(home)

    def _give_real_classes(self, strategies: Sequence[SiteStrategy]) -> None:
        by_editor = defaultdict(list)
        for strategy in strategies:
            for use in strategy.class_uses:
                by_editor[self._editor(use.source, strategy.site.steps)].append(use)
        for editor, uses in by_editor.items():
            rewrite_class_uses(editor, uses)

    def _apply_patches(self, strategy: SiteStrategy) -> None:
        site = strategy.site
        home = site.target.source
        editor = self._editor(home, site.steps)
        if strategy.dropped and site.statement:
            editor.comment_above(site.statement, marks.DROPPED)
            editor.replace(strategy.dropped, "None")
        if strategy.inlined:
            self._inline(editor, site, strategy.inlined)
        if strategy.bound:
            self._bind(editor, strategy)
        for module in strategy.bind_time.after:
            source = self._plan.index.find(module)
            if source and source.file:
                hook = (marks.HOOK, runtime_import(home), f"{RUNTIME}.imported(__name__)")
                self._add_final_block(source, site.steps, *hook)
        for early_import in strategy.order.early_imports:
            self._import_early(site, early_import)

    def _inline(self, editor: FileEditor, site: PatchSite, inlined: InlinedPatch) -> None:
        proof = inlined.proof
        mark = [inlined.indent + line for line in comments.step_mark(proof.step, "Inlined.")]
        lines = [*mark, *inlined.lines]
        imports = [marks.SIGNATURE, *dict.fromkeys(proof.signature_imports)]
        if proof.in_place and site.target.node and site.statement:
            if proof.signature_imports:
                editor.insert_before(site.statement, imports)
            edit = editor.replace_lines(site.target.node, lines)
        else:
            if proof.signature_imports:
                editor.insert_block_after(site.statement, imports)
            edit = editor.insert_block_after(site.statement, lines)
        start = _offset_of(lines, edit)
        self.positions[proof.step] = MarkPosition(edit, start, (start + len(mark), start + len(lines) - 1))
        if inlined.imports_at_site:
            self._import_once(site, marks.MODULE, [module_import(proof.step.code.module)])

    def _bind(self, editor: FileEditor, strategy: SiteStrategy) -> None:
        site = strategy.site
        is_plain = statements.is_plain(self._plan, strategy)
        lines: list[str] = []
        mark_indexes = {}
        for step in strategy.bound:
            mark_indexes[step] = len(lines)
            how = f"Bound by reference: {strategy.reason(step)}."
            if step.condition:
                how = "Routed: its condition is asked at each call."
            lines += comments.step_mark(step, how)
            if is_plain:
                lines += statements.plain_binding(site, step)
        if not is_plain:
            self._import_once(site, marks.SUPPORT, statements.runtime_imports(self._plan, strategy))
            self._require_runtime(site.target.source)
            lines += statements.runtime_binding(self._plan, strategy)

        needs_original = site.is_member or site.wraps_original
        edit = editor.insert_block_after(
            site.statement, _if_defined(site, lines) if needs_original else lines
        )
        for step, index in mark_indexes.items():
            self.positions[step] = MarkPosition(edit, _offset_of(lines, edit) + index)

    def _import_early(self, site: PatchSite, early_import: EarlyImport) -> None:
        package = early_import.package
        lines = (marks.FIRST, module_import(site.target.module))
        if early_import.at_top:
            first = next(statement for statement in package.tree.body if not _must_come_first(statement))
            self._editor(package, site.steps).insert_before(first, lines)
        else:
            self._add_final_block(package, site.steps, *lines)


def _offset_of(lines: Sequence[str], edit: TextEdit) -> int:
    """Return how many lines of an edit come before `lines`, with which it ends."""
    return edit.text.count("\n") - len(lines)


def _original_alias(site: PatchSite) -> str:
    """Return a name for a site's original in a patch's module, which may save namesakes from several."""
    if site.entry:
        return f"{original_name(site.target)}{alias_of(site.target.module)}"
    return alias_of(f"original.{site.target.name}")


def _reading(site: PatchSite) -> str:
    """Return an expression for the target in its own module, which may have no statement that names it."""
    name = site.target.qualname
    if site.is_member or name in site.target.source.scope.names:
        return name
    return f"globals()[{quoted(name)}]"


def _if_defined(site: PatchSite, lines: list[str]) -> list[str]:
    """Guard lines that need the target, since a definition under `if` or `try` may not have run."""
    source = site.target.source
    name = site.target.path[0]
    if name not in source.scope.names or source.scope.always_binds(name):
        return lines
    unit = indent_unit(source)
    return [f"if {quoted(name)} in globals():", *(unit + line for line in lines)]


def _must_come_first(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")
