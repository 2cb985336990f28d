"""Find the registrations of baked patches, calls and plain assignments alike, so that none applies twice."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...errors import Problem
from ...pysource.bindings import DottedName, assigned_attributes, dotted
from ...pysource.definition import Definition, Key, Missing, TableEntry
from ...pysource.source import Source, SourceError
from ...pysource.tables import as_table, split_entry
from ...wording import count, listing
from ..capture.calls import Registration, recognise
from ..planner.plan import Plan, PlanStep, steps_by_target
from .port_modules import PortModules
from .scoped_statements import ScopedStatement, simple_statements

_REGISTER_METHODS = ("register_patch", "register")
_METHOD_KINDS = (("staticmethod",), ("classmethod",), ("property",))
_REGISTER_CALL = re.compile(rb"register(?:_patch\b|\s*\()|\.register\b")
_ASSIGNED_ENTRY = re.compile(rb"\] ?=[^=]")


@dataclass(frozen=True)
class RetiredRegistration:
    """A statement that applies listed patches at run time, and so must no longer run."""

    source: Source
    statement: ast.stmt
    steps: list[PlanStep]


@dataclass
class FoundRegistrations:
    """The registrations to retire, and warnings about those that stay."""

    retired: list[RetiredRegistration] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def find_registrations(plan: Plan, port: PortModules) -> FoundRegistrations:
    """Search the modules around a plan's patches for statements that apply them.

    Those of patches that are off or outranked are found too: they would undo what the build decided.
    """
    finder = _RegistrationFinder(plan)
    for source in port.sources:
        try:
            if finder.may_register(source):
                finder.search(source)
        except SourceError as error:
            finder.found.warnings.append(
                Problem(f"{error.message}, so it was not searched for registrations")
            )
    return finder.found


class _RegistrationFinder:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.index = plan.index
        self.found = FoundRegistrations()
        self._steps_on = steps_by_target(plan.steps)
        self._target_keys = {step.patch.target: step.target.key for step in plan.steps}
        self._target_names: set[str] = set()
        for step in plan.steps:
            self._target_names |= _last_names(step.patch.target_name, step.target)
        self._entries = {
            step.target.key: step.target for step in plan.steps if isinstance(step.target, TableEntry)
        }
        self._patch_names = _patch_names(plan.steps)
        self._named_modules = {module for step in plan.steps for module in step.patch.retires}
        self._unlisted_lines: list[int] = []
        """Where the module being searched registers other patches on baked targets."""

    def may_register(self, source: Source) -> bool:
        """A cheap test that spares parsing most files."""
        data = source.data
        if source.name in self._named_modules:
            return True
        if b"register" in data and _REGISTER_CALL.search(data):
            return True
        tables = (entry.table.path[-1] for entry in self._entries.values())
        may_set_entry = any(map(source.mentions, tables)) and _ASSIGNED_ENTRY.search(data)
        if not may_set_entry and self._target_names.isdisjoint(source.assigned_attributes):
            return False
        return not self._patch_names.isdisjoint(re.findall(r"\w+", data.decode("utf-8", "replace")))

    def search(self, source: Source) -> None:
        statements = simple_statements(self.index, source)
        spellings = [*_REGISTER_METHODS, *_register_aliases(statements)]
        self._unlisted_lines = []
        for statement in statements:
            if steps := self._applied_by(statement, spellings):
                self.found.retired.append(RetiredRegistration(source, statement.node, steps))
        if self._unlisted_lines:
            message = (
                f"{count(len(self._unlisted_lines), 'registration')} of other patches on baked targets "
                f"will still be applied on top, at line {listing(map(str, self._unlisted_lines))}"
            )
            self.found.warnings.append(Problem(message, source.label))

    def _applied_by(self, statement: ScopedStatement, spellings: list[str]) -> list[PlanStep]:
        """Return the listed patches that a statement applies, if it does nothing else."""
        node = statement.node
        value = node.value
        if isinstance(value, ast.BoolOp) and not any(map(_has_call, value.values[:-1])):
            # As in `args.fused and pm.register_patch(...)`.
            value = value.values[-1]
        call = recognise(value, spellings)
        if call and call.patch:
            return self._registered_by(statement, call)

        match node:
            case ast.Assign([ast.Subscript() as entry]) if key := self._entry_key(statement, entry):
                return self._steps_in(statement, key, node.value)
            case ast.Expr(ast.Call(ast.Name("setattr"), [owner, ast.Name() as name, assigned])):
                if text := statement.constant_text(name):
                    return self._assigned_by(statement, (*dotted(owner), text), assigned)

        assignments = assigned_attributes(node)
        if isinstance(node, ast.Assign) and len(assignments) < len(node.targets):
            return []
        applied = [self._assigned_by(statement, path, assigned) for path, assigned in assignments]
        if not all(applied):
            return []
        return [step for steps in applied for step in steps]

    def _registered_by(self, statement: ScopedStatement, call: Registration) -> list[PlanStep]:
        patch = dotted(call.patch)
        target = call.literal_target or statement.constant_text(call.target)
        if target is None or not isinstance(statement.node, ast.Expr):
            return self._with_computed_target(statement, patch)
        key = self._target_key(target)
        if key is None or key not in self._steps_on:
            return []
        candidates = self._steps_on[key]
        code = statement.resolve(patch, wanted=_patch_names(candidates))
        if code and code.kind == "opaque" and not self.index.find(code.module):
            # Its import works only with another `sys.path`, so the name is all there is to go by.
            steps = [step for step in candidates if step.code.path[-1:] == code.path[-1:]]
        else:
            steps = self._with_code(candidates, code)
        steps = steps or _retiring(candidates, statement.source)
        if not steps and key in self.plan.sites:
            self._unlisted_lines.append(statement.node.lineno)
        return steps

    def _with_computed_target(self, statement: ScopedStatement, patch: DottedName) -> list[PlanStep]:
        """Only a record can say that all the targets of such a call, as in a loop, are in the manifest."""
        if self._patch_names.isdisjoint(patch):
            return []
        code = statement.resolve(patch)
        listed = self._with_code(self.plan.steps, code)
        steps = [step for step in listed if _retiring(self._steps_on[step.target.key], statement.source)]
        if not isinstance(statement.node, ast.Expr):
            steps = []
        if code and listed and not steps:
            message = f"this registration of the baked patch {code.name} cannot be retired"
            fix = (
                "Its target is computed, or its result is used. If it applies the patch again, remove it, "
                f"or give the record `retires: [{statement.source.name}]`."
            )
            self.found.warnings.append(Problem(message, statement.source.label, statement.node.lineno, fix))
        return steps

    def _assigned_by(self, statement: ScopedStatement, path: DottedName, value: ast.expr) -> list[PlanStep]:
        key = self._assigned_key(statement, path)
        if key is None or key not in self._steps_on:
            return []
        return self._steps_in(statement, key, value)

    def _steps_in(self, statement: ScopedStatement, key: Key, value: ast.expr) -> list[PlanStep]:
        return self._named_in(statement, key, value) or _retiring(self._steps_on[key], statement.source)

    def _named_in(self, statement: ScopedStatement, key: Key, value: ast.expr) -> list[PlanStep]:
        """Read the value of `a.b = patch`, `a.b = staticmethod(patch)` or `a.b = outer(inner(a.b))`."""
        candidates = self._steps_on[key]
        wrappers = []
        while isinstance(value, ast.Call) and len(value.args) == 1 and not value.keywords:
            if dotted(value.func) not in _METHOD_KINDS:
                steps = self._with_code(candidates, statement.resolve(dotted(value.func)))
                if all(step.patch.traits.replaces for step in steps):
                    return []
                wrappers += steps
            value = value.args[0]
        innermost = statement.resolve(dotted(value))
        aliases = self.index.aliases(innermost) if innermost else ()
        if wrappers and (
            any(alias.leads_through(key) for alias in aliases) or self._entry_key(statement, value) == key
        ):
            return wrappers
        replacements = [step for step in self._with_code(candidates, innermost) if step.patch.traits.replaces]
        if not replacements:
            return []
        return wrappers + replacements

    def _assigned_key(self, statement: ScopedStatement, path: DottedName) -> Key | None:
        name = path[-1]
        if name not in self._target_names:
            return None
        owner = statement.resolve(path[:-1])
        if owner is None:
            return None
        if target := self.index.attribute(owner, name):
            return self._patched_key(target)
        return owner.module, (*owner.path, name)

    def _entry_key(self, statement: ScopedStatement, node: ast.expr) -> Key | None:
        """Return the key of the patched table entry that an expression names, if it does."""
        written, keys = split_entry(node)
        for key, entry in self._entries.items():
            table = statement.resolve(dotted(written)) if entry.keys == keys else None
            if table and as_table(self.index, table).key == entry.table.key:
                return key
        return None

    def _patched_key(self, target: Definition) -> Key:
        """An importer's name, or a module's name for a compiled function, may be a target of its own."""
        return next((key for key in target.via if key in self._steps_on), target.key)

    def _target_key(self, target: str) -> Key | None:
        if target.rpartition(".")[2] not in self._target_names:
            return None
        try:
            return self._target_keys.get(target) or self._patched_key(self.index.resolve(target))
        except Missing as error:
            return error.place.key
        except SourceError:
            return None

    def _with_code(self, steps: list[PlanStep], code: Definition | None) -> list[PlanStep]:
        if code is None:
            return []
        keys = {alias.key for alias in self.index.aliases(code)}
        return [step for step in steps if step.code.key in keys]


def _retiring(steps: list[PlanStep], source: Source) -> list[PlanStep]:
    """Return the steps whose records retire whatever a module does to their target."""
    return [step for step in steps if source.name in step.patch.retires]


def _register_aliases(statements: list[ScopedStatement]) -> Iterator[str]:
    """Yield the `add` of `add = pm.register_patch`."""
    for statement in statements:
        match statement.node:
            case ast.Assign([ast.Name(name)], ast.Attribute(attr=method)) if method in _REGISTER_METHODS:
                yield name


def _has_call(expression: ast.expr) -> bool:
    return any(isinstance(node, ast.Call) for node in ast.walk(expression))


def _patch_names(steps: list[PlanStep]) -> set[str]:
    return {name for step in steps for name in _last_names(step.patch.patch, step.code)}


def _last_names(written: str, definition: Definition) -> set[str]:
    """Return the last part of a name, as the manifest has it and as its definition does."""
    return {written.rpartition(".")[2], *definition.path[-1:]}
