"""Prove that a replacement means the same when its source stands in the target's place."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from ....pysource.bindings import Function, all_statements, assigned_value, dotted
from ....pysource.definition import Definition
from ....pysource.importtime import annotations_of, defaults_of, postpones_annotations, reads_in
from ...planner.plan import PatchSite, Plan, PlanStep
from ...rewrite.function_changes import FunctionChanges
from ...rewrite.symbols import scope_names
from ..generated_names import alias_of
from ..values import is_constant
from .hazards import NotInlined, check_function, check_other_users
from .methods import check_method
from .patch_globals import PatchGlobals

_MODULE_ATTRIBUTES = {"__name__", "__file__", "__package__", "__doc__", "__spec__", "__loader__"}
_MOST_RESPELT = 5
"""A copy that spells more globals as `module.name` is harder to read than the patch where it stands."""

_RUNS_OTHER_CODE = (
    *(ast.Call, ast.With, ast.For, ast.comprehension, ast.Import, ast.ImportFrom),
    *(ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncWith, ast.AsyncFor),
    *(ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef),
)
"""Between the start of a call and a read that follows or lies in one of these, a global may be set."""


@dataclass
class InlineProof:
    """What a copy of a patch needs in its target's module, to mean the same there."""

    step: PlanStep
    changes: FunctionChanges
    """The changes to its text, but for how it gets at its own module."""
    in_place: bool = False
    """Whether it takes the place of the original's `def`. Otherwise it follows the original."""
    borrowed: list[str] = field(default_factory=list)
    """The globals that it takes from its own module at the start of each call."""
    read_at_use: list[str] = field(default_factory=list)
    """The globals that it reads from its own module at each use, since they may change during a call."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The globals that the target's module has under another name."""
    hidden_builtins: list[str] = field(default_factory=list)
    """The builtins that the target's module hides."""
    signature_imports: list[str] = field(default_factory=list)
    """The statements that must run before its `def`."""
    imports_module: bool = False
    """Whether its own module must be imported, for its globals or its effects."""
    has_imports: bool = False
    """Whether its body has imports, which may name the modules beside its own."""


def prove(
    plan: Plan,
    site: PatchSite,
    step: PlanStep,
    names: PatchGlobals,
    *,
    is_saved: bool,
    retired: Collection[ast.AST],
) -> InlineProof:
    """Work out how to inline a replacement, or raise `NotInlined`.

    `is_saved` says that patch code needs the original, and `retired` holds the retired registrations.
    """
    code = step.code
    if site.entry:
        raise NotInlined("it is an entry of a table")
    _check_definition(plan, step, names)
    proof = InlineProof(step, FunctionChanges(name=site.target.path[-1]))
    if is_constant(assigned_value(code.node)) and not site.is_member:
        proof.imports_module = names.import_matters(code.module)
        return proof
    if code.kind == "class":
        raise NotInlined("it is a class")
    function = code.function
    if function is None:
        raise NotInlined("it is computed, not defined by a `def`")
    check_function(site, code.source, function, retired)
    check_other_users(names.port, code.source, function, retired)

    class_names: set[str] = set()
    if site.is_member:
        if is_saved:
            raise NotInlined("its module saves the original method")
        method = check_method(plan, site, function)
        class_names = method.class_names
        proof.changes.decorator = method.decorator
    proof.in_place = site.is_member or (not is_saved and _is_disposable(site))
    _place_signature(function, names, class_names, proof)
    _place_globals(code, function, names, proof)
    proof.imports_module = bool(proof.borrowed or proof.read_at_use) or names.import_matters(code.module)
    if not proof.imports_module:
        paths = (dotted(node) for node in ast.walk(function) if isinstance(node, ast.Attribute))
        proof.imports_module = names.needs_submodule(filter(None, paths))
    proof.has_imports = any(
        isinstance(node, ast.Import | ast.ImportFrom) for node in all_statements(function)
    )
    return proof


def _check_definition(plan: Plan, step: PlanStep, names: PatchGlobals) -> None:
    """The patch's name must always mean what one top-level statement defines."""
    code = step.code
    named_through = step.reference.source
    if named_through is not code.source and names.import_matters(named_through.name):
        raise NotInlined(f"it is named through {named_through.name}, whose import may have effects")
    if len(code.path) > 1 or code.kind == "opaque" or code.node not in code.source.tree.body:
        raise NotInlined("it is not defined by a top-level statement of its own")
    (name,) = code.path
    last_binding = code.source.scope.names[name][-1]
    if last_binding.node is not code.node or name in code.source.rebound or code.key in plan.sites:
        raise NotInlined("its own name is bound again, by its module or by another patch")


def _is_disposable(site: PatchSite) -> bool:
    """Return whether defining the original has no effect, such as a decorator that registers it."""
    original = site.target.function
    if original is None or original is not site.statement or original.decorator_list:
        return False
    return not any(role == "call" for default in defaults_of(original) for _, _, role in reads_in(default))


def _place_signature(
    function: Function, names: PatchGlobals, class_names: set[str], proof: InlineProof
) -> None:
    """Defaults and annotations are evaluated where the `def` stands."""

    def place(expression: ast.expr, replacements: dict[str, str], *, is_evaluated: bool) -> None:
        for _, path, role in reads_in(expression):
            name = path[0]
            if is_evaluated and len(path) > 2 and names.needs_submodule([path]):
                raise NotInlined(f"its signature needs `{'.'.join(path)}`, which may not be imported there")
            is_visible = role != "call" and name not in class_names
            if is_visible and names.is_shared(name, at_def=is_evaluated, in_signature=True):
                continue
            statement = None
            if role != "call" and is_evaluated:
                statement = names.harmless_import(name, alias_of(name))
            if statement is None:
                raise NotInlined(f"its signature needs `{name}`, which is not the same in {names.home.name}")
            replacements[name] = alias_of(name)
            proof.signature_imports.append(statement)

    for default in defaults_of(function):
        if not is_constant(default) and not dotted(default):
            raise NotInlined(f"its default `{ast.unparse(default)}` would be a second object")
    annotations = annotations_of(function)
    postponed = postpones_annotations(names.origin)
    if postponed != postpones_annotations(names.home):
        inner_functions = [node for node in all_statements(function) if isinstance(node, Function)]
        if any(map(annotations_of, inner_functions)) or (annotations and not postponed):
            raise NotInlined("only one of the two modules postpones annotations")
        proof.changes.quote_annotations = True
    for default in defaults_of(function):
        place(default, proof.changes.in_defaults, is_evaluated=True)
    for annotation in annotations:
        place(annotation, proof.changes.in_annotations, is_evaluated=not postponed)


def _place_globals(code: Definition, function: Function, names: PatchGlobals, proof: InlineProof) -> None:
    """Find the cheapest way for each global of the body to keep its meaning."""
    text = "".join(code.source.lines[function.lineno - 1 : function.end_lineno])
    try:
        used = scope_names(text, code.source.label)
    except SyntaxError as error:
        raise NotInlined(f"its own lines do not compile: {error.msg}") from None
    nodes = (node for statement in function.body for node in ast.walk(statement))
    runs_nothing_else = not any(isinstance(node, _RUNS_OTHER_CODE) or _is_store(node) for node in nodes)
    # Any mention of `super` makes the compiler list `__class__`.
    for name in sorted(used.inner_globals - {"__class__"}):
        if name in _MODULE_ATTRIBUTES and names.origin is not names.home:
            proof.borrowed.append(name)
        elif names.is_shared(name):
            continue
        elif names.is_builtin(name):
            proof.hidden_builtins.append(name)
        elif (other := names.name_at_home(name)) and other not in used.inner_globals | used.inner_locals:
            proof.renamed[name] = other
        elif not names.is_certain(name) and (name not in code.source.rebound or hasattr(builtins, name)):
            raise NotInlined(f"its module may not define `{name}`")
        elif runs_nothing_else and name not in code.source.rebound:
            proof.borrowed.append(name)
        elif name in used.inner_locals or _may_print_its_name(text, name):
            raise NotInlined(f"`{name}` may change during a call, and cannot be spelt another way")
        else:
            proof.read_at_use.append(name)
    if len(proof.read_at_use) > _MOST_RESPELT:
        raise NotInlined(f"it reads {len(proof.read_at_use)} globals of its own module")


def _is_store(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)


def _may_print_its_name(text: str, name: str) -> bool:
    """`f"{name=}"` prints its own source."""
    return re.search(rf"{{[^{{}}]*\b{name}\b[^{{}}]*=\s*[}}!:]", text) is not None
