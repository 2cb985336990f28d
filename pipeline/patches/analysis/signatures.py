"""Find the calls that a target took, and that its patch refuses or binds differently."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from ...errors import Problem
from ...pysource import classes
from ...pysource.bindings import Function, Scope, dotted
from ...pysource.definition import Definition, TableEntry
from ...pysource.index import SourceIndex
from ...wording import count
from ..planner.plan import PatchSite, PlanStep

_MOST_POSITIONS = 2
_GETTER_PARAMETERS = ast.arguments(
    posonlyargs=[ast.arg("self")],
    args=[],
    vararg=None,
    kwonlyargs=[],
    kw_defaults=[],
    kwarg=None,
    defaults=[],
)


@dataclass(frozen=True)
class _Signature:
    parameters: ast.arguments
    has_self: bool
    """Whether the first argument is never passed by name."""


def signature_warnings(index: SourceIndex, site: PatchSite) -> Iterator[Problem]:
    """Yield what each patch of a site does to the calls that it gets, as far as the source shows."""
    original = _original_signature(index, site.target)
    if original is None:
        return
    for step in site.replacements:
        if new := _replacement_parameters(index, site.target, step.code):
            yield from _compare(step, original, new, "the original")

    # A wrapper is held to what it wraps, so that one change is reported once.
    wrapped: ast.arguments | None = original.parameters
    if not site.uses_original:
        wrapped = _replacement_parameters(index, site.target, site.replacements[-1].code)
    for step in site.wrappers:
        new = _wrapper_parameters(index.through_aliases(step.code))
        # One that takes only `*args` says nothing of the signature, and a call by keyword fails aloud.
        only_forwards = new is not None and new.vararg is not None and not new.args
        if wrapped and new and not only_forwards and site.target.kind != "class":
            yield from _compare(step, _Signature(wrapped, original.has_self), new, "the wrapped code")


def _compare(step: PlanStep, old: _Signature, new: ast.arguments, other: str) -> Iterator[Problem]:
    if refused := _refused(old.parameters, new, has_self=old.has_self):
        yield step.patch.problem(f"{step.patch.patch} refuses what {other} took: {'; '.join(refused)}")
    if rebound := _bound_differently(old, new):
        yield step.patch.problem(f"{step.patch.patch} binds arguments unlike {other}: {'; '.join(rebound)}")


def _original_signature(index: SourceIndex, target: Definition) -> _Signature | None:
    original = index.through_aliases(target) if target.origin or isinstance(target, TableEntry) else target
    function = _called_function(index, original)
    if function is None:
        return None
    decorators = classes.decorator_names(function)
    if "overload" in decorators:
        return None
    if "setter" in decorators or "deleter" in decorators:
        # That is a property's last `def`, but a patch takes the place of its getter.
        return _Signature(_GETTER_PARAMETERS, has_self=True)
    is_method = len(original.path) > 1 and "staticmethod" not in decorators
    return _Signature(function.args, has_self=is_method or original.kind == "class")


def _replacement_parameters(index: SourceIndex, target: Definition, code: Definition) -> ast.arguments | None:
    replacement = index.through_aliases(code)
    function = _called_function(index, replacement)
    if function is None or (target.kind == "class") != (replacement.kind == "class"):
        return None
    if "classmethod" in classes.decorator_names(function):
        return None
    return function.args


def _wrapper_parameters(factory: Definition) -> ast.arguments | None:
    """Return the parameters of the function or lambda that a factory ends by returning."""
    if factory.function is None:
        return None
    match factory.function.body[-1]:
        case ast.Return(ast.Call(ast.Call(wraps), [returned])) if dotted(wraps)[-1:] == ("wraps",):
            pass
        case ast.Return(ast.expr() as returned):
            pass
        case _:
            return None
    if isinstance(returned, ast.Lambda):
        return returned.args
    binding = Scope(factory.function.body, "").only(".".join(dotted(returned)))
    if binding is None or not isinstance(binding.node, Function):
        return None
    if set(classes.decorator_names(binding.node)) - {"wraps"}:
        return None
    return binding.node.args


def _bound_differently(old: _Signature, new: ast.arguments) -> list[str]:
    """Describe the calls that both accept, but with an argument in another parameter."""
    old_positional = _names(old.parameters.posonlyargs, old.parameters.args)
    new_positional = _names(new.posonlyargs, new.args)
    old_names = [*old_positional, *_names(old.parameters.kwonlyargs)]
    new_names = [*new_positional, *_names(new.kwonlyargs)]
    differences = []
    renamed = {}
    for place, (was, now) in enumerate(zip(old_positional, new_positional, strict=False), 1):
        if was == now:
            continue
        if was in new_names or now in old_names:
            differences.append(f"position {place} was `{was}` and is now `{now}`")
        elif place > 1 or not old.has_self:
            renamed[was] = now
    # One argument more or less moves all that follow it.
    if len(differences) > _MOST_POSITIONS:
        differences[_MOST_POSITIONS:] = [f"{count(len(differences) - _MOST_POSITIONS, 'more position')} too"]
    if new.kwarg is None:
        return differences

    lost = [name for name in _names(old.parameters.kwonlyargs) if name not in new_names]
    added = [name for name in new_names if name not in old_names and name not in renamed.values()]
    renamed |= dict(zip(lost, added, strict=False))
    for was, now in renamed.items():
        if was not in _names(old.parameters.posonlyargs):
            differences.append(f"the keyword `{was}` falls into `**{new.kwarg.arg}`, and not into `{now}`")
    return differences


def _names(*groups: list[ast.arg]) -> list[str]:
    return [parameter.arg for group in groups for parameter in group]


def _called_function(index: SourceIndex, definition: Definition) -> Function | None:
    if definition.kind != "class":
        return definition.function
    if classes.decorator_names(definition.node):
        # A decorator may write another `__init__`, as `dataclass` does.
        return None
    constructor = classes.member(index, definition, "__init__")
    return constructor.function if constructor else None


def _refused(old: ast.arguments, new: ast.arguments, *, has_self: bool) -> list[str]:
    """Describe each kind of call that only `old` accepts."""
    differences = []
    old_positional = [*old.posonlyargs, *old.args]
    new_positional = [*new.posonlyargs, *new.args]
    if not new.vararg and (old.vararg or len(old_positional) > len(new_positional)):
        differences.append(f"more than {count(len(new_positional), 'positional argument')}")

    if not new.kwarg:
        old_named = [*old.args, *old.kwonlyargs]
        if has_self:
            old_named = [parameter for parameter in old_named if parameter not in old_positional[:1]]
        new_names = {parameter.arg for parameter in (*new.args, *new.kwonlyargs)}
        unknown = [parameter.arg for parameter in old_named if parameter.arg not in new_names]
        if unknown:
            differences.append(f"the keyword {_quoted(unknown)}")
        if old.kwarg:
            differences.append("further keywords")

    old_required = len(old_positional) - len(old.defaults)
    new_required = len(new_positional) - len(new.defaults)
    required = [parameter.arg for parameter in new_positional[old_required:new_required]]
    required += _required_keywords(new)
    missing = [name for name in required if name not in _required_keywords(old)]
    if missing:
        differences.append(f"calls without {_quoted(missing)}")
    return differences


def _required_keywords(parameters: ast.arguments) -> list[str]:
    pairs = zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    return [parameter.arg for parameter, default in pairs if default is None]


def _quoted(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
