"""Turn the registrations and assignments that a walk meets into manifest records, or say why not."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ...errors import InputError, Problem
from ...pysource.bindings import defaults_by_name
from ..conditions.syntax import is_dotted_name
from ..patch import Patch
from . import guards
from .calls import KEYWORDS, Registration
from .expressions import Expressions
from .frames import WalkFrame
from .guards import Guard
from .values import (
    ClassValue,
    Constant,
    Formula,
    FunctionValue,
    ImportedName,
    Instance,
    Items,
    Value,
    options,
    truth,
)

_WRAPPER_ENDINGS = ("wrapper", "decorator")

_Kind = Literal["replace", "wrap"]


@dataclass(frozen=True)
class GuardedPatch:
    """A manifest record, with where and under which condition the walk met it."""

    patch: Patch
    guard: Guard
    site: ast.AST
    """The call, or the assigned expression."""
    assigned: bool


class PatchRecorder:
    """Collects what a walk finds. A site is a registration call, or the value of an assignment."""

    def __init__(self, expressions: Expressions) -> None:
        self.records: list[GuardedPatch] = []
        self.unread: dict[ast.AST, Problem] = {}
        """Why each site that has no record was left out."""
        self.seen: set[ast.AST] = set()
        self.settled: frozenset[ast.AST] = frozenset()
        """Sites that an earlier walk has read, with its real callers."""
        self._expressions = expressions
        self._lookup = expressions.lookup

    def registration(self, found: Registration, frame: WalkFrame) -> None:
        """Record a registration call: once for each target and patch that it may have."""
        if self._is_new(found.call, frame):
            try:
                self.records += list(self._registered(found, frame))
            except InputError as error:
                self._leave_out(found.call, frame, f"{found.literal_target or 'a registration'}: {error}")

    def assignment(self, target: str, value: Value, site: ast.expr, frame: WalkFrame) -> None:
        """Record `module.name = patch` or `module.name = factory(module.name)`, if an adaptor does it."""
        if not self._in_adaptor(frame) or not self._is_new(site, frame):
            return
        kind: _Kind = "replace"
        quiet = replace(frame, quiet=True)
        match site:
            case ast.Call(func=factory, args=[original], keywords=[]):
                if self._expressions.value(original, quiet) == ImportedName(target):
                    kind = "wrap"
                    value = self._expressions.value(factory, quiet)
        try:
            for guard, option in options(value, frame.guard):
                patch = self._patch(
                    target, self._dotted(option, site), kind, site, replace(frame, guard=guard)
                )
                self.records.append(GuardedPatch(patch, guard, site, assigned=True))
        except InputError as error:
            self._leave_out(site, frame, f"the assignment to {target}: {error}")

    def table_entry(self, target: ast.expr, frame: WalkFrame) -> None:
        """Leave out an adaptor's assignment to an item, or to an attribute with a computed name."""
        if self._in_adaptor(frame) and self._is_new(target, frame):
            message = f"`{ast.unparse(target)}`: a record can only replace a name that is spelt out"
            self._leave_out(target, frame, message)

    def forget(self, sites: set[ast.AST]) -> None:
        """Drop what has been found at some sites, which are about to be walked again."""
        self.records = [record for record in self.records if record.site not in sites]
        self.unread = {site: problem for site, problem in self.unread.items() if site not in sites}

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
                    dotted = self._dotted(value, written_patch)
                    kind = self._kind(value, dotted)
                    patch = self._patch(target.value, dotted, kind, call, replace(frame, guard=guard))
                    if kind == "replace":
                        patch = replace(patch, force=forced)
                        if guards.narrow(guard, create) is not None:
                            patch = replace(patch, create="yes")
                    yield GuardedPatch(patch, guard, call, assigned=False)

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

    def _dotted(self, value: Value, written: ast.expr) -> str:
        """The name that imports a patch. Raises `InputError` if it has none."""
        spelt = f"`{ast.unparse(written)[:80]}`"
        if isinstance(self._lookup.definition(value), Constant | Items | Instance):
            raise InputError(f"{spelt} is not a function or a class")
        if isinstance(value, FunctionValue) and value.receiver is not None:
            raise InputError(f"{spelt} is a bound method")
        if isinstance(value, ImportedName | FunctionValue | ClassValue | Formula) and value.dotted:
            if not is_dotted_name(value.dotted):
                raise InputError(f"{spelt} is in a file that cannot be imported by name")
            return value.dotted
        if isinstance(value, FunctionValue | ClassValue):
            raise InputError(Problem(f"{spelt} is defined inside a function", fix="Move it to module level."))
        raise InputError(Problem(f"{spelt} is computed at run time", fix="Give it a name at module level."))

    def _kind(self, value: Value, dotted: str) -> _Kind:
        """MindSpeed goes by the function's own name, whatever it is imported as."""
        defined = self._lookup.definition(value)
        own_name = dotted
        if isinstance(defined, FunctionValue | ClassValue):
            own_name = defined.node.name
        elif isinstance(defined, ImportedName):
            own_name = defined.dotted
        return "wrap" if own_name.endswith(_WRAPPER_ENDINGS) else "replace"

    def _patch(self, target: str, dotted: str, kind: _Kind, site: ast.expr, frame: WalkFrame) -> Patch:
        if "." not in target or not is_dotted_name(target):
            raise InputError("its target is not a name in a module")
        return Patch(
            target=target,
            patch=dotted,
            kind=kind,
            when=guards.as_condition(frame.guard),
            create="yes" if kind == "replace" and self._lookup.is_missing(target) else "no",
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
