"""Turn the registrations and assignments that a walk meets into manifest records, or say why not."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ...errors import InputError, Problem
from ..conditions.syntax import is_dotted_name
from ..patch import Patch
from . import guards
from .calls import KEYWORDS, Registration
from .expressions import Expressions, Frame
from .guards import Guard
from .values import Class, Constant, Formula, Function, Imported, Instance, Items, Value, options, truth

_WRAPPER_ENDINGS = ("wrapper", "decorator")


@dataclass(frozen=True)
class Record:
    patch: Patch
    guard: Guard
    site: ast.AST
    """The call, or the assigned expression."""
    assigned: bool


class Recorder:
    def __init__(self, expressions: Expressions) -> None:
        self.expressions, self.names = expressions, expressions.names
        self.records: list[Record] = []
        self.unread: dict[ast.AST, Problem] = {}
        self.seen: set[ast.AST] = set()
        self.settled: frozenset[ast.AST] = frozenset()
        """Sites that an earlier walk has read, with its real callers."""

    def registration(self, found: Registration, frame: Frame) -> None:
        if self._is_new(found.call, frame):
            try:
                self.records += list(self._registered(found, frame))
            except InputError as error:
                self._leave_out(found.call, frame, f"{found.literal_target or 'a registration'}: {error}")

    def assignment(self, target: str, value: Value, source: ast.expr, frame: Frame) -> None:
        """`module.name = patch` or `module.name = factory(module.name)`."""
        if not frame.scope.module.is_adaptor or not self._is_new(source, frame):
            return
        kind: Literal["replace", "wrap"] = "replace"
        quiet = replace(frame, quiet=True)
        match source:
            case ast.Call(func=factory, args=[original], keywords=[]):
                if self.expressions.value(original, quiet) == Imported(target):
                    kind, value = "wrap", self.expressions.value(factory, quiet)
        try:
            for guard, each in options(value, frame.guard):
                patch = self._patch(target, self._dotted(each, source), kind, guard, source, frame)
                self.records.append(Record(patch, guard, source, assigned=True))
        except InputError as error:
            self._leave_out(source, frame, f"the assignment to {target}: {error}")

    def table_entry(self, target: ast.expr, frame: Frame) -> None:
        if frame.scope.module.is_adaptor and self._is_new(target, frame):
            self._leave_out(
                target, frame, f"`{ast.unparse(target)}`: a record can only replace a name that is spelt out"
            )

    def forget(self, sites: set[ast.AST]) -> None:
        self.records = [each for each in self.records if each.site not in sites]
        self.unread = {site: problem for site, problem in self.unread.items() if site not in sites}

    def _is_new(self, site: ast.AST, frame: Frame) -> bool:
        if frame.quiet or site in self.settled:
            return False
        self.seen.add(site)
        return True

    def _leave_out(self, site: ast.expr, frame: Frame, message: str) -> None:
        self.unread.setdefault(site, Problem(message, frame.scope.module.label, site.lineno))

    def _registered(self, found: Registration, frame: Frame) -> Iterator[Record]:
        call = found.call
        if found.unpacks or found.target is None:
            raise InputError("its arguments are not spelt out")
        for extra in found.others:
            if guards.narrow(frame.guard, self.expressions.test(extra, frame)) is not None:
                raise InputError(f"it has one more argument, `{ast.unparse(extra)}`, of unknown meaning")
        targets = self.expressions.constant(self.expressions.value(found.target, frame))
        source = found.patch or ast.copy_location(ast.Constant(None), call)
        patches = self.expressions.value(source, frame)
        force, create = (
            self._switch(call, name, getattr(found, name), frame) for name in ("force", "create")
        )
        for outer, target in options(targets, frame.guard):
            if not isinstance(target, Constant) or not isinstance(target.value, str):
                raise InputError(f"its target `{ast.unparse(found.target)}` is computed at run time")
            for (inner, value), forced in itertools.product(options(patches, outer), (True, False)):
                if value == Constant(None):
                    raise InputError("it names no patch, only a dummy for MindSpeed to make up")
                if (guard := guards.narrow(inner, force if forced else guards.negate(force))) is None:
                    continue
                dotted = self._dotted(value, source)
                kind: Literal["replace", "wrap"] = "wrap" if self._wraps(value, dotted) else "replace"
                patch = self._patch(target.value, dotted, kind, guard, call, frame)
                if kind == "replace":
                    creates = patch.create == "yes" or guards.narrow(guard, create) is not None
                    patch = replace(patch, force=forced, create="yes" if creates else "no")
                yield Record(patch, guard, call, assigned=False)

    def _switch(self, call: ast.Call, role: str, given: ast.expr | None, frame: Frame) -> ast.expr:
        """When an optional argument is true. Some managers force by default, so the definition is asked."""
        if given is not None:
            return self.expressions.test(given, frame)
        callee = self.names.definition(self.expressions.value(call.func, replace(frame, quiet=True)))
        if isinstance(callee, Function):
            signature = callee.node.args
            names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
            defaults = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
            for name in KEYWORDS[role]:
                if name in defaults:
                    value = self.expressions.value(defaults[name], Frame(callee.scope, quiet=True))
                    return truth(value, frame.unreadable(call))
        return ast.Constant(False)

    def _dotted(self, value: Value, source: ast.expr) -> str:
        spelt = f"`{ast.unparse(source)[:80]}`"
        if isinstance(self.names.definition(value), Constant | Items | Instance):
            raise InputError(f"{spelt} is not a function or a class")
        if isinstance(value, Function) and value.receiver is not None:
            raise InputError(f"{spelt} is a bound method")
        if isinstance(value, Imported | Function | Class | Formula) and value.dotted:
            if not is_dotted_name(value.dotted):
                raise InputError(f"{spelt} is in a file that cannot be imported by name")
            return value.dotted
        if isinstance(value, Function | Class):
            raise InputError(Problem(f"{spelt} is defined inside a function", fix="Move it to module level."))
        raise InputError(Problem(f"{spelt} is computed at run time", fix="Give it a name at module level."))

    def _wraps(self, value: Value, dotted: str) -> bool:
        """MindSpeed goes by the function's own name, whatever it is imported as."""
        defined = self.names.definition(value)
        if isinstance(defined, Function | Class):
            dotted = defined.node.name
        elif isinstance(defined, Imported):
            dotted = defined.dotted
        return dotted.endswith(_WRAPPER_ENDINGS)

    def _patch(
        self,
        target: str,
        dotted: str,
        kind: Literal["replace", "wrap"],
        guard: Guard,
        site: ast.expr,
        frame: Frame,
    ) -> Patch:
        if "." not in target or not is_dotted_name(target):
            raise InputError("its target is not a name in a module")
        return Patch(
            target=target,
            patch=dotted,
            kind=kind,
            when=guards.as_condition(guard),
            create="yes" if kind == "replace" and self.names.is_missing(target) else "no",
            why=f"captured from {frame.scope.module.label}:{site.lineno}",
            manifest=frame.scope.module.label,
            line=site.lineno,
        )
