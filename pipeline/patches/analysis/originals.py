"""Find where patch code has saved its target, or extends it: there the name still means the original."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Mapping

from ...pysource import classes
from ...pysource.bindings import STAR, Binding, Function, position
from ...pysource.definition import Definition
from ...pysource.importtime import Read, import_time, reached_statements, split_read
from ...pysource.source import Source, SourceError
from ..planner.plan import PatchSite, Plan, PlanStep
from .patch_modules import definitions_of, helpers_of, is_target
from .saved_entries import find_entry_reads
from .saves import PossibleSave, SavedImport, SavedOriginal, SavedRead
from .unchanged_imports import ModuleEntry, is_read_at_import, meaning_of


def find_saved(
    plan: Plan, site: PatchSite, listed: Iterable[PlanStep], retired: Collection[ast.AST]
) -> SavedOriginal:
    """Search the modules of a site's patches for its original. Raises `SourceError`.

    `listed` includes the site's patches that are off, so that a name means the same with any flags.
    """
    finder = _SaveFinder(plan, site, retired)
    if site.target.kind != "missing":
        for step in listed:
            finder.search(step)
        finder.settle_unchanged_imports()
    finder.saved.is_copied = any(other.copied is site for other in plan.sites.values())
    return finder.saved


class _SaveFinder:
    def __init__(self, plan: Plan, site: PatchSite, retired: Collection[ast.AST]) -> None:
        self.plan = plan
        self.index = plan.index
        self.site = site
        self.retired = retired
        self.saved = SavedOriginal()
        self._spellings: set[str] = {site.target.path[-1]}
        self._entries: dict[Source, list[ModuleEntry]] = {}

    def search(self, step: PlanStep) -> None:
        """Search each module on the way from the patch's name to its code, and the helpers that it calls."""
        target = self.site.target
        self._spellings.add(step.patch.target_name.rpartition(".")[2])
        is_active = step in self.site.steps
        chain = definitions_of(self.index, step)
        by_module = {alias.source: alias for alias in chain if alias.file and alias.path}
        for source, definition in by_module.items():
            if self.site.entry:
                self.saved.expressions |= find_entry_reads(
                    self.index, self.site.entry, definition, self.retired
                )
            elif source is target.source:
                self._search_own_module(definition)
            else:
                self._search_module(source)
                self._search_computed_values(source)
                entry = ModuleEntry(step.patch, definition.path[:1], is_active, is_own_module=True)
                self._entries.setdefault(source, []).append(entry)
                for helper, names in helpers_of(self.index, definition, target).items():
                    self._search_module(helper, reached_statements(helper, names))
                    entry = ModuleEntry(step.patch, tuple(names), is_active, is_own_module=False)
                    self._entries.setdefault(helper, []).append(entry)
        if chain and classes.class_node(chain[-1]) and is_active and not self.site.entry:
            self._search_bases(chain[-1])

    def settle_unchanged_imports(self) -> None:
        """Drop the imports under the target's own name that never mean the original."""
        imports, self.saved.imports = self.saved.imports, []
        for saved in imports:
            source, name = saved.source, saved.name
            if not self._is_unchanged(saved):
                self.saved.imports.append(saved)
                continue
            entries = sorted(self._entries[source], key=lambda entry: not entry.is_own_module)
            meaning = meaning_of(source, name, entries)
            if meaning.doubt and not self.plan.has_patcher:
                self.saved.warnings.append(meaning.doubt)
            if meaning.means == "original":
                self.saved.imports.append(saved)
            elif entries[0].is_own_module:
                self.saved.following.append((source, name))
                if is_read_at_import(source, name, self.retired):
                    self.saved.imports.append(SavedImport(source, saved.statement, name, until_imported=True))

    def _is_unchanged(self, saved: SavedImport) -> bool:
        """Whether it has the target's own name, and the module does not go on to bind that to its own."""
        if saved.name not in self._spellings or self.site.is_member:
            return False
        last = saved.source.scope.names.get(saved.name, ())[-1:]
        own = [binding for binding in last if binding.kind != "import" and not binding.is_nested]
        return all(position(binding.node) < position(saved.statement) for binding in own)

    def _is_target(self, definition: Definition | None) -> bool:
        return is_target(definition, self.site.target)

    def _means_target(self, definition: Definition | None) -> bool:
        """Return whether it is the target, or an alias that will hold the patch."""
        if definition is None or not any(map(self._is_target, self.index.aliases(definition))):
            return False
        # An alias that was made above the site has the original by itself.
        return self._is_target(definition) or not self._is_above_site(definition)

    def _is_above_site(self, definition: Definition) -> bool:
        at = self.site.statement
        if definition.source is not self.site.target.source or definition.node is None or at is None:
            return False
        return position(definition.node) < position(at)

    def _add_import(self, source: Source, statement: ast.stmt, name: str) -> None:
        saved = SavedImport(source, statement, name)
        if saved not in self.saved.imports:
            self.saved.imports.append(saved)

    def _search_module(self, source: Source, reached: Mapping[str, list[ast.stmt]] | None = None) -> None:
        """With `reached`, only those globals of the module count."""
        spellings = self._spellings
        for name, bindings in source.scope.names.items():
            if name == STAR:
                for star in bindings:
                    self._search_star(source, star, spellings)
            elif reached is None or name in reached:
                for binding in bindings:
                    if self._may_import(binding, spellings) and self._means_target(
                        self.index.imported(binding)
                    ):
                        self._add_import(source, binding.node, name)
        for read in import_time(source).reads:
            is_reached = reached is None or any(read.statement in nodes for nodes in reached.values())
            if not spellings.isdisjoint(read.path[1:]) and is_reached:
                self._search_read(source, read, fewest_parts=2)

    def _may_import(self, binding: Binding, spellings: set[str]) -> bool:
        """A cheap test that spares parsing every module that a patch imports."""
        name = binding.attribute
        if name is None:
            return False
        if name in spellings:
            return True
        module = self.index.find(binding.module)
        if module is None or not module.mentions(self.site.target.path[-1]):
            return False
        return any(map(module.mentions, (f"as {name}", f"{name} =", f"{name}=")))

    def _search_star(self, source: Source, star: Binding, spellings: set[str]) -> None:
        later = (statement for statement in source.tree.body if position(statement) > position(star.node))
        following = next(later, None)
        for name in sorted(spellings):
            is_taken = self._means_target(self.index.global_name(source, name, following))
            if is_taken and not self._means_target(self.index.global_name(source, name, star.node)):
                self._add_import(source, star.node, name)

    def _search_computed_values(self, source: Source) -> None:
        """Such as `old = import_module("lib").f`, or `patch = make(K)` where `make` reads `cls.forward`."""
        target = self.site.target
        for statement in source.tree.body:
            if not _computes_value(statement):
                continue
            run = (statement, *_functions_called_by(source, statement))
            nodes = [node for root in run for node in ast.walk(root) if node not in self.saved.expressions]
            words = _words_in(nodes)
            if target.path[-1] in words and not any(node in self.retired for node in nodes):
                self.saved.statements[statement] = PossibleSave(source, target.module in words)

    def _search_own_module(self, code: Definition) -> None:
        """Other code of the module sees the patch, so only what the patch itself depends on is searched."""
        at = self.site.statement
        if at is None:
            return
        reached = reached_statements(code.source, code.path[:1])
        needed = {statement for statements in reached.values() for statement in statements}
        for read in import_time(code.source).reads:
            is_below_site = read.statement.lineno > (at.end_lineno or 0)
            if is_below_site and read.statement in needed and self.site.target.path[-1] in read.path:
                self._search_read(code.source, read, fewest_parts=1)

    def _search_read(self, source: Source, read: Read, fewest_parts: int) -> None:
        """Find the longest start of a dotted name that means the target."""
        if read.statement in self.retired:
            return
        root = self.index.global_name(source, read.path[0], read.statement)
        node = read.node
        for length in range(len(read.path), fewest_parts - 1, -1):
            if self._means_target(self.index.walk(root, read.path[1:length])):
                if isinstance(node, ast.Subscript) and classes.decorator_names(self.site.target.node):
                    place = f"{source.label}:{node.lineno}"
                    message = f"{place} saves it from a `__dict__`, which cannot be followed"
                    raise SourceError(message, "Save it as a plain attribute.")
                self.saved.expressions[node] = SavedRead(source, read.statement)
                return
            if split := split_read(node):
                node, _ = split

    def _search_bases(self, replacement: Definition) -> None:
        """A replacement may extend the original through other classes, in any module."""
        for ancestor in classes.ancestry(self.index, replacement).classes:
            node = classes.class_node(ancestor)
            source = ancestor.source
            if node is None or self._is_target(ancestor) or self._has_saved_it(source):
                continue
            for written, base in classes.bases(self.index, ancestor):
                if self._is_target(base):
                    self.saved.expressions.setdefault(written, SavedRead(source, source.top_level(node)))

    def _has_saved_it(self, source: Source) -> bool:
        """A helper's module is searched only in part, and its unchanged name is not kept for a base class."""
        is_own = any(entry.is_own_module for entry in self._entries.get(source, ()))
        return is_own and self.saved.is_imported_by(source)


def _computes_value(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.For):
        return False
    return any(isinstance(node, ast.Call | ast.Subscript) for node in ast.walk(statement))


def _functions_called_by(source: Source, statement: ast.stmt) -> list[Function]:
    """Return the functions of its module that a statement may run."""
    callees = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
    reached = reached_statements(source, [callee.id for callee in callees if isinstance(callee, ast.Name)])
    return [node for nodes in reached.values() for node in nodes if isinstance(node, Function)]


def _words_in(nodes: Iterable[ast.AST]) -> set[object]:
    """Return the attributes, imported names and literals, by which code may get at a target."""
    words: set[object] = set()
    for node in nodes:
        match node:
            case ast.Attribute(attr=word) | ast.ImportFrom(module=word) | ast.alias(name=word):
                words.add(word)
            case ast.Constant(value=value):
                words.add(value)
    return words
