"""Turn the registrations and assignments that a walk meets into manifest records, or say why not."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ...errors import InputError, Problem
from ...pysource.bindings import Function, defaults_by_name
from ..conditions.syntax import is_dotted_name
from ..kinds import KindName
from ..patch import Patch
from . import guards
from .assignments import METHOD_KINDS, AssignmentReader
from .calls import KEYWORDS, Registration
from .expressions import Expressions
from .frames import WalkFrame
from .glue import SourceGlue
from .guards import Guard
from .patch_names import UnnamedPatch, dotted_name_of
from .values import ClassValue, Constant, FunctionValue, ImportedName, Items, TableItem, Value, options, truth

_WRAPPER_ENDINGS = ("wrapper", "decorator")


@dataclass(frozen=True, kw_only=True)
class GuardedPatch:
    """A manifest record, with where and under which condition the walk met it."""

    patch: Patch
    guard: Guard
    site: ast.AST
    """The call, or the assigned expression."""
    module: str
    """The module that holds the site."""
    definition: str
    """The name that all the spellings of its target share."""
    entry: int
    """The number of the entry point from which the walk came to it."""
    time: int
    made_by: object
    """What two records share if they put the same object in place."""
    assigned: bool = False
    since: int | None = None
    """The time at which an assigned wrapper read what it wraps."""
    code: str
    """The name of its patch's definition."""
    sees: int
    """The patches before this time were in effect when it took its patch."""
    owner_time: int
    """The time at which it took the class or the module that holds its target."""
    is_alias: bool = False
    """Whether it gives an importer the patch that another record gives the definition."""


class PatchRecorder:
    """Collects what a walk finds. A site is a registration call, or the value of an assignment."""

    def __init__(
        self, expressions: Expressions, glue: SourceGlue | None, patching: Collection[ast.AST]
    ) -> None:
        """`patching` holds the functions that may lead to a patch."""
        self.records: list[GuardedPatch] = []
        self.unread: dict[ast.AST, Problem] = {}
        """Why each site that has no record was left out."""
        self.seen: set[ast.AST] = set()
        self.settled: frozenset[ast.AST] = frozenset()
        """Sites that an earlier walk has read, with its real callers."""
        self.entry = 0
        """The number of the entry point that is being walked."""
        self.time = 0
        """How many patches have been met."""
        self.applied = 0
        """The time at which a manager last applied what had been registered."""
        self._patching = patching
        self._has_glue = glue is not None
        self._assignments = AssignmentReader(expressions, glue)
        self._library = expressions.lookup.port.libraries
        self._expressions = expressions
        self._lookup = expressions.lookup

    def registration(self, found: Registration, frame: WalkFrame) -> None:
        """Record a registration call: once for each target and patch that it may have."""
        if self._is_new(found.call, frame):
            try:
                self.records += list(self._registered(found, frame))
            except InputError as error:
                self._leave_out(found.call, frame, f"{found.literal_target or 'a registration'}: {error}")

    def assignment(self, target: str, value: Value, site: ast.expr, frame: WalkFrame, read_at: int) -> None:
        """Record `owner.name = patch`, or an entry, if an adaptor does it. The owner was `read_at` a time."""
        if not self._in_adaptor(frame) or not self._is_new(site, frame):
            return
        target = self._library.respelt(target)
        if self._assignments.is_target(value, target) and not self._gives_importer_the_patch(value, target):
            self._undo(target, frame)
            return
        try:
            if frame.function and frame.function.node.name in ("__enter__", "__aenter__"):
                raise InputError("it is a temporary patch, for a `with` block")
            ways = list(options(value, frame.guard))
            if len(ways) > 1 and self._has_glue and not all(getattr(way, "dotted", None) for _, way in ways):
                # A factory has made it, and the glue will call that factory, whichever way it then takes.
                ways = [(frame.guard, frame.unknown(site))]
            for guard, option in ways:
                record = self._assigned(target, option, site, replace(frame, guard=guard))
                self.records.append(replace(record, owner_time=read_at))
        except InputError as error:
            self._leave_out(site, frame, f"the assignment to {target}: {error}")

    def deletion(self, deleted: Value, frame: WalkFrame) -> None:
        """Take note of `del module.name`, which may end a temporary patch."""
        if isinstance(deleted, ImportedName | TableItem) and not frame.quiet:
            self._undo(deleted.dotted, frame)

    def computed_name(self, target: ast.expr, frame: WalkFrame) -> None:
        """Leave out an adaptor's assignment to an item or to an attribute whose name is computed."""
        if self._in_adaptor(frame) and self._is_new(target, frame):
            message = f"`{ast.unparse(target)}`: a record can only replace a name that is spelt out"
            self._leave_out(target, frame, message)

    def unknown_owner(self, name: str, value: Value, site: ast.expr, frame: WalkFrame) -> None:
        """Leave out an adaptor's assignment of code to an object that only running would show."""
        if not self._in_adaptor(frame) or not self._is_new(site, frame):
            return
        if isinstance(self._lookup.definition(value), FunctionValue | ClassValue):
            message = (
                f"`{ast.unparse(site)[:80]}` is assigned to `{name}` of an object that is found at run time"
            )
            self._leave_out(site, frame, message)

    def filled_table(self, call: ast.Call, given: list[Value], frame: WalkFrame) -> None:
        """Leave out an adaptor's call that puts code into an imported table, as `TABLE.update(a=f)` does."""
        if self._in_adaptor(frame) and any(map(self._holds_code, given)) and self._is_new(call, frame):
            self._leave_out(call, frame, f"`{ast.unparse(call)[:80]}`: it fills a table by a call")

    def decorated(self, definition: Function | ast.ClassDef, frame: WalkFrame) -> None:
        """Leave out a definition whose decorator patches, since baking could not retire that."""
        for decorator in [] if frame.quiet else definition.decorator_list:
            named = decorator.func if isinstance(decorator, ast.Call) else decorator
            function = self._lookup.definition(self._expressions.value(named, replace(frame, quiet=True)))
            if isinstance(function, FunctionValue) and function.node in self._patching:
                message = f"{definition.name}: its decorator `{ast.unparse(named)}` may apply it as a patch"
                self._leave_out(decorator, frame, message)

    def has_patched(self, target: str) -> bool:
        """Say whether the walk from this entry point has met a patch of a target."""
        return bool(self._patches_of(target))

    def forget(self, sites: set[ast.AST]) -> None:
        """Drop what has been found at some sites, which are about to be walked again."""
        self.records = [record for record in self.records if record.site not in sites]
        self.unread = {site: problem for site, problem in self.unread.items() if site not in sites}

    def _holds_code(self, value: Value) -> bool:
        if isinstance(value, Items):
            return any(self._holds_code(item) for _, item in value.items)
        return isinstance(self._lookup.definition(value), FunctionValue | ClassValue)

    def _patches_of(self, target: str) -> list[GuardedPatch]:
        last = target.rpartition(".")[2]
        near = [record for record in self.records if record.patch.target.endswith(last)]
        definition = near and self._library.definition_name(target)
        return [record for record in near if (record.definition, record.entry) == (definition, self.entry)]

    def _gives_importer_the_patch(self, value: Value, target: str) -> bool:
        return value != ImportedName(target) and isinstance(value, ImportedName) and self.has_patched(target)

    def _undo(self, target: str, frame: WalkFrame) -> None:
        """What was assigned since the walk began is taken off again, so it is no patch to bake."""
        for record in self._patches_of(target):
            if record.assigned and guards.narrow(record.guard, guards.as_test(frame.guard)) is not None:
                self.records.remove(record)
                message = "it is a temporary patch, which is taken off again"
                self.unread.setdefault(record.site, record.patch.problem(message))

    def _assigned(self, target: str, value: Value, site: ast.expr, frame: WalkFrame) -> GuardedPatch:
        patch = self._patch(target, site, frame)
        earlier = self._patches_of(target)
        local = self._library.is_importers_name(target)
        if self._assignments.is_target(value, target):
            # As in `importer.f = lib.f`, once `lib.f` is patched.
            patch = replace(
                earlier[-1].patch, target=target, local=local, retires=(frame.namespace.module.name,)
            )
            return self._record(patch, site, frame, made_by=earlier[-1].made_by, assigned=True)
        first = min((record.time for record in earlier), default=None)
        layer = self._assignments.layer(target, value, site, frame, now=self.time, first=first)
        patch = replace(patch, patch=layer.patch, kind=layer.kind, local=local)
        made_by: object = layer.patch
        if layer.is_glued or frame.function is not None:
            patch = replace(patch, retires=(frame.namespace.module.name,))
        if isinstance(site, ast.Name) and layer.is_glued:
            made_by = frame.namespace, site.id
        if layer.kind == "wrap":
            patch = replace(patch, create="no")
        if not local and self._imports_unchanged(layer.patch, target):
            patch = replace(patch, imported="original")
        return self._record(patch, site, frame, made_by=made_by, assigned=True, since=layer.since)

    def _imports_unchanged(self, patch: str, target: str) -> bool:
        """Plain assignment leaves the original wherever it has been imported already."""
        module = self._lookup.port.if_open(patch.rpartition(".")[0])
        name = target.rpartition(".")[2]
        if module is None or "[" in target:
            return False
        return self._assignments.is_target(self._lookup.top_level(module).names.get(name), target)

    def _record(
        self,
        patch: Patch,
        site: ast.AST,
        frame: WalkFrame,
        *,
        made_by: object,
        assigned: bool = False,
        since: int | None = None,
    ) -> GuardedPatch:
        self.time += 1
        return GuardedPatch(
            patch=patch,
            guard=frame.guard,
            site=site,
            module=frame.namespace.module.name,
            definition=self._library.definition_name(patch.target),
            code=self._library.definition_name(patch.patch),
            sees=self.time - 1 if assigned else self.applied,
            owner_time=self.time - 1,
            entry=self.entry,
            time=self.time - 1,
            made_by=made_by,
            assigned=assigned,
            since=since,
        )

    def _in_adaptor(self, frame: WalkFrame) -> bool:
        return frame.namespace.module in self._lookup.port.adaptors

    def _is_new(self, site: ast.AST, frame: WalkFrame) -> bool:
        if frame.quiet or site in self.settled:
            return False
        self.seen.add(site)
        return True

    def _leave_out(self, site: ast.expr, frame: WalkFrame, message: str) -> None:
        self.unread.setdefault(site, Problem(message, frame.file, site.lineno))

    def _registered(self, found: Registration, frame: WalkFrame) -> Iterator[GuardedPatch]:
        call = found.call
        if found.unpacks or found.target is None:
            raise InputError("its arguments are not spelt out")
        for extra in found.others:
            if frame.under(self._expressions.test(extra, frame)):
                raise InputError(f"it has one more argument, `{ast.unparse(extra)}`, of unknown meaning")
        targets = self._expressions.constant(self._expressions.value(found.target, frame))
        written_patch = found.patch or ast.copy_location(ast.Constant(None), call)
        patches = self._expressions.value(written_patch, frame)
        force = self._switch(call, found.force, KEYWORDS["force"], frame)
        create = self._switch(call, found.create, KEYWORDS["create"], frame)
        for target_guard, target in options(targets, frame.guard):
            if not isinstance(target, Constant) or not isinstance(target.value, str):
                raise InputError(f"its target `{ast.unparse(found.target)}` is computed at run time")
            for patch_guard, value in options(patches, target_guard):
                if value == Constant(None):
                    raise InputError("it names no patch, only a dummy for MindSpeed to make up")
                for guard, forced in _outcomes(force, patch_guard):
                    inner = replace(frame, guard=guard)
                    patch = self._registered_patch(target.value, value, written_patch, call, inner)
                    if patch.kind == "wrap":
                        patch = replace(patch, create="no")
                    else:
                        patch = replace(patch, force=forced)
                        if guards.narrow(guard, create) is not None:
                            patch = replace(patch, create="yes")
                    if found.literal_target is None:
                        patch = replace(patch, retires=(frame.namespace.module.name,))
                    yield self._record(patch, call, inner, made_by=patch.patch)

    def _registered_patch(
        self, target: str, value: Value, written: ast.expr, call: ast.Call, frame: WalkFrame
    ) -> Patch:
        patch = self._patch(target, call, frame)
        try:
            dotted = dotted_name_of(self._lookup, value, written)
        except UnnamedPatch:
            # The name of anything else, which decides whether it wraps, is known only at run time.
            is_defined_here = isinstance(written, ast.Lambda) or isinstance(value, FunctionValue | ClassValue)
            is_defined_here |= isinstance(written, ast.Call) and ast.unparse(written.func) in METHOD_KINDS
            if not self._has_glue or not is_defined_here or getattr(value, "receiver", None):
                raise
            copied = self._assignments.copy_of(target, written, frame)
            return replace(
                patch, patch=copied, kind=self._kind(value, ""), retires=(frame.namespace.module.name,)
            )
        return replace(patch, patch=dotted, kind=self._kind(value, dotted))

    def _switch(
        self, call: ast.Call, given: ast.expr | None, names: tuple[str, ...], frame: WalkFrame
    ) -> ast.expr:
        """When an optional argument is true. Some managers force by default, so the definition is asked."""
        if given is not None:
            return self._expressions.test(given, frame)
        callee = self._lookup.definition(self._expressions.value(call.func, replace(frame, quiet=True)))
        if isinstance(callee, FunctionValue):
            defaults = defaults_by_name(callee.node)
            for name in names:
                if name in defaults:
                    value = self._expressions.value(defaults[name], WalkFrame(callee.namespace, quiet=True))
                    return truth(value, frame.unreadable(call))
        return ast.Constant(False)

    def _kind(self, value: Value, dotted: str) -> KindName:
        """MindSpeed goes by the function's own name, whatever it is imported as."""
        defined = self._lookup.definition(value)
        own_name = dotted
        if isinstance(defined, FunctionValue | ClassValue):
            own_name = defined.node.name
        elif isinstance(defined, ImportedName):
            own_name = defined.dotted
        return "wrap" if own_name.endswith(_WRAPPER_ENDINGS) else "replace"

    def _patch(self, target: str, site: ast.expr, frame: WalkFrame) -> Patch:
        """Begin a record, with all that does not depend on what the patch is."""
        name = target.partition("[")[0]
        if "." not in name or not is_dotted_name(name):
            raise InputError("its target is not a name in a module")
        when = guards.as_condition(frame.guard)
        if when and any(self._assignments.is_target(ImportedName(read), target) for read in when.imports):
            raise InputError("it depends on what the target holds, which the patch changes")
        return Patch(
            target=target,
            patch="",
            when=when,
            create="yes" if self._library.is_missing(target) else "no",
            why=f"captured from {frame.file}:{site.lineno}",
            manifest=frame.file,
            line=site.lineno,
        )


def _outcomes(test: ast.expr, guard: Guard) -> Iterator[tuple[Guard, bool]]:
    """Each answer that a test can have under a guard, with the guard under which it has it."""
    for answer, holds in ((True, test), (False, guards.negate(test))):
        narrower = guards.narrow(guard, holds)
        if narrower is not None:
            yield narrower, answer
