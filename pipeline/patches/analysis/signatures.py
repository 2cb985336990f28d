"""Find the calls that the original took and its replacement refuses."""

from __future__ import annotations

import ast

from ...pysource import classes
from ...pysource.bindings import Function
from ...pysource.definition import Definition
from ...pysource.index import SourceIndex
from ...wording import count

_GETTER_PARAMETERS = ast.arguments(
    posonlyargs=[ast.arg("self")],
    args=[],
    vararg=None,
    kwonlyargs=[],
    kw_defaults=[],
    kwarg=None,
    defaults=[],
)


def refused_calls(index: SourceIndex, original: Definition, replacement: Definition) -> list[str]:
    """Describe each kind of call that only the original accepts, as far as the source shows."""
    replacement = index.through_aliases(replacement)
    old = _called_function(index, original)
    new = _called_function(index, replacement)
    if old is None or new is None or (original.kind == "class") != (replacement.kind == "class"):
        return []
    if "classmethod" in classes.decorator_names(new):
        return []
    decorators = classes.decorator_names(old)
    if "setter" in decorators or "deleter" in decorators:
        # That is a property's last `def`, but a patch takes the place of its getter.
        return _differences(_GETTER_PARAMETERS, new.args, has_self=True)
    is_method = len(original.path) > 1 and "staticmethod" not in decorators
    return _differences(old.args, new.args, has_self=is_method or original.kind == "class")


def _called_function(index: SourceIndex, definition: Definition) -> Function | None:
    if definition.kind != "class":
        return definition.function
    if classes.decorator_names(definition.node):
        # A decorator may write another `__init__`, as `dataclass` does.
        return None
    constructor = classes.member(index, definition, "__init__")
    return constructor.function if constructor else None


def _differences(old: ast.arguments, new: ast.arguments, *, has_self: bool) -> list[str]:
    """`has_self` says that the first argument is never passed by name."""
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
