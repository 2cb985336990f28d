"""Find the registrations of baked patches, calls and plain assignments alike, so that none applies twice."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from ...errors import Problem
from ...pysource import neighbours
from ...pysource.bindings import (
    Function,
    Path,
    Scope,
    assigned_attributes,
    assigned_value,
    child_statements,
    dotted,
    position,
)
from ...pysource.definition import Definition, Key, Missing
from ...pysource.index import foreign
from ...pysource.source import Source, Unbakeable, is_foundation, top_package
from ...wording import count, listing
from ..capture.calls import Registration, recognise
from ..planning.plan import Plan, Step

_SPELLINGS = ("register_patch", "register")
_CALL = re.compile(rb"register(?:_patch\b|\s*\()|\.register\b")
_ASSIGNED = re.compile(rb"\.(?<!\bself\.)(\w+) ?=[^=]")
_SET = re.compile(rb"""setattr\([\w.\s]+,\s*["'](\w+)""")


@dataclass(frozen=True)
class Retirement:
    source: Source
    statement: ast.stmt
    steps: list[Step]


@dataclass
class Retirements:
    found: list[Retirement] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def find_registrations(plan: Plan) -> Retirements:
    """Those of patches that are off or outranked are found too: they would undo what the build decided."""
    search = _Search(plan)
    for source in _adaptors(plan):
        try:
            if search.may_register(source):
                search.in_module(source)
        except Unbakeable as error:
            search.result.warnings.append(
                Problem(f"{error.message}, so it was not searched for registrations")
            )
    return search.result


def _adaptors(plan: Plan) -> list[Source]:
    """An adaptor is in the package of its patches or, in a tree with MindSpeed's manifest, beside it."""
    own, inside = [], set()
    for step in plan.steps:
        source = step.reference.source
        if source.installed and is_foundation(source.name):
            continue
        if source.installed and top_package(source.name) == top_package(step.target.module):
            # A library that patches itself is too large to read whole.
            inside.add(source.package if "." in source.package else source.name)
        else:
            own.append(source)
    mindspeed = any(patch.create == "warn" for patch in plan.patches)
    found = neighbours.packages_of(plan.index, own, with_siblings=mindspeed)
    found += [each for name in sorted(inside) for each in neighbours.modules_in(plan.index, name)]
    return list(dict.fromkeys(found))


class _Search:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.index, self.result = plan, plan.index, Retirements()
        self.steps: dict[Key, list[Step]] = {}
        for step in plan.steps:
            self.steps.setdefault(step.target.key, []).append(step)
        self.targets = {name for step in plan.steps for name in _last_names(step.patch.target, step.target)}
        self.patches = {name for step in plan.steps for name in _last_names(step.patch.patch, step.code)}
        self._spelt = {step.patch.target: step.target.key for step in plan.steps}
        self._others: list[int] = []
        self._spellings: list[str] = []
        self._scopes: dict[Function, Scope] = {}

    def may_register(self, source: Source) -> bool:
        """A cheap test that spares parsing most files."""
        data = source.data
        if b"register" in data and _CALL.search(data):
            return True
        assigned = {each.decode() for each in (*_ASSIGNED.findall(data), *_SET.findall(data))}
        if self.targets.isdisjoint(assigned):
            return False
        return not self.patches.isdisjoint(re.findall(r"\w+", data.decode("utf-8", "replace")))

    def in_module(self, source: Source) -> None:
        statements = list(_statements(source.tree, ()))
        self._others, self._spellings = [], [*_SPELLINGS, *_aliases(each for each, _ in statements)]
        for statement, functions in statements:
            if steps := self._steps(source, statement, functions):
                self.result.found.append(Retirement(source, statement, steps))
        if self._others:
            message = (
                f"{count(len(self._others), 'registration')} of other patches on baked targets will still be "
                f"applied on top, at line {listing(map(str, self._others))}"
            )
            self.result.warnings.append(Problem(message, source.label))

    def _steps(self, source: Source, statement: ast.stmt, functions: tuple[Function, ...]) -> list[Step]:
        value = getattr(statement, "value", None)
        if isinstance(value, ast.BoolOp) and not any(map(_has_call, value.values[:-1])):
            # As in `args.fused and pm.register_patch(...)`.
            value = value.values[-1]
        if value and (call := recognise(value, self._spellings)) and call.patch:
            return self._registered(source, statement, call, functions)
        assigned = assigned_attributes(statement)
        if not assigned or len(assigned) < len(getattr(statement, "targets", assigned)):
            return []
        steps = [self._assigned(source, statement, path, value, functions) for path, value in assigned]
        return [step for each in steps for step in each] if all(steps) else []

    def _registered(
        self, source: Source, statement: ast.stmt, call: Registration, functions: tuple[Function, ...]
    ) -> list[Step]:
        patch, target = (
            dotted(call.patch),
            call.literal_target or self._constant(source, call.target, functions),
        )
        if target is None or not isinstance(statement, ast.Expr):
            code = self._meaning(source, statement, patch, functions) if self.patches & set(patch) else None
            if code and self._matching(self.plan.steps, code):
                message = f"this registration of the baked patch {code.name} cannot be retired"
                fix = (
                    "Its target is computed, or its result is used: remove it if it applies the patch again."
                )
                self.result.warnings.append(Problem(message, source.label, statement.lineno, fix))
            return []
        key = self._target_key(target) if target.rpartition(".")[2] in self.targets else None
        if key not in self.steps:
            return []
        names = {name for step in self.steps[key] for name in _last_names(step.patch.patch, step.code)}
        code = self._meaning(source, statement, patch, functions, names)
        steps = self._matching(self.steps[key], code)
        if code and code.kind == "opaque" and not self.index.find(code.module):
            # Its import works only with another `sys.path`, so the name is all there is to go by.
            steps = [step for step in self.steps[key] if step.code.path[-1:] == code.path[-1:]]
        if not steps and key in self.plan.sites:
            self._others.append(statement.lineno)
        return steps

    def _constant(self, source: Source, node: ast.expr | None, functions: tuple[Function, ...]) -> str | None:
        """The text in a variable that is set once."""
        scopes = [*(self._scope(source, each) for each in reversed(functions)), source.scope]
        name = node.id if isinstance(node, ast.Name) else ""
        bound = next((scope.names[name] for scope in scopes if name in scope.names), [])
        value = assigned_value(bound[0].node) if len(bound) == 1 else None
        return value.value if isinstance(value, ast.Constant) and isinstance(value.value, str) else None

    def _scope(self, source: Source, function: Function) -> Scope:
        if function not in self._scopes:
            self._scopes[function] = Scope(function.body, source.package)
        return self._scopes[function]

    def _assigned(
        self,
        source: Source,
        statement: ast.stmt,
        path: Path,
        value: ast.expr,
        functions: tuple[Function, ...],
    ) -> list[Step]:
        """`a.b = patch`, `a.b = staticmethod(patch)` or `a.b = outer(inner(a.b))`."""
        owner = self._meaning(source, statement, path[:-1], functions) if path[-1] in self.targets else None
        if owner is None:
            return []
        target = self.index.attribute(owner, path[-1])
        key = target.key if target else (owner.module, (*owner.path, path[-1]))
        candidates, steps = self.steps.get(key, []), []
        while candidates and isinstance(value, ast.Call) and len(value.args) == 1 and not value.keywords:
            if dotted(value.func) not in (("staticmethod",), ("classmethod",), ("property",)):
                wrappers = self._matching(
                    candidates, self._meaning(source, statement, dotted(value.func), functions)
                )
                if not any(step.patch.kind == "wrap" for step in wrappers):
                    return []
                steps += wrappers
            value = value.args[0]
        inner = self._meaning(source, statement, dotted(value), functions) if candidates else None
        if steps and inner and any(each.key == key for each in self.index.aliases(inner)):
            return steps
        replacements = [step for step in self._matching(candidates, inner) if step.patch.kind == "replace"]
        return steps + replacements if replacements else []

    def _matching(self, steps: list[Step], code: Definition | None) -> list[Step]:
        keys = {each.key for each in self.index.aliases(code)} if code else set()
        return [step for step in steps if step.code.key in keys]

    def _target_key(self, target: str) -> Key | None:
        try:
            return self._spelt.get(target) or self.index.resolve(target).key
        except Missing as error:
            return error.place.key
        except Unbakeable:
            return None

    def _meaning(
        self,
        source: Source,
        statement: ast.stmt,
        path: Path,
        functions: tuple[Function, ...],
        wanted: Collection[str] = (),
    ) -> Definition | None:
        """Adaptors import their patches inside the function that registers them.

        An import of a name that is not `wanted` is not followed, which spares parsing its module.
        """
        if not path:
            return None
        for function in reversed(functions):
            if bound := self._scope(source, function).names.get(path[0]):
                last = [bound[0], *(each for each in bound if position(each.node) < position(statement))][-1]
                if wanted and len(path) == 1 and last.attribute not in wanted:
                    return None
                return (
                    self.index.walk(self.index.imported(last) or foreign(source, last), path[1:])
                    if last.kind == "import"
                    else None
                )
            if any(isinstance(each, ast.arg) and each.arg == path[0] for each in ast.walk(function.args)):
                return None
        return self.index.walk(
            self.index.global_name(source, path[0], None if functions else statement), path[1:]
        )


def _aliases(statements: Iterable[ast.stmt]) -> Iterator[str]:
    """The `add` of `add = pm.register_patch`."""
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Attribute(attr=method)) if method in _SPELLINGS:
                yield name


def _has_call(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


def _last_names(written: str, found: Definition) -> set[str]:
    return {written.rpartition(".")[2], *found.path[-1:]}


def _statements(
    node: ast.AST, functions: tuple[Function, ...]
) -> Iterator[tuple[ast.stmt, tuple[Function, ...]]]:
    """The expression statements and assignments, each with the functions around it."""
    for child in child_statements(node):
        if isinstance(child, ast.Expr | ast.Assign):
            yield child, functions
        else:
            yield from _statements(child, (*functions, child) if isinstance(child, Function) else functions)
