"""Run a port's own patching code."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Collection, Sequence
from types import ModuleType

from ...formats.capture import Patcher
from ..failures import BadInput
from ..lookup import load
from .observer import PatcherObserver

_KEY = "the patching function"


def run_observed(
    patcher: Patcher, packages: Sequence[str] | None, *, with_calls: bool = False
) -> PatcherObserver:
    """Run the patcher under an observer of these packages, or of all for `None`, and return the observer."""
    import_operators(patcher)
    name, _ = _parse(patcher.call)
    observer = PatcherObserver(packages, name, with_calls=with_calls)
    with observer.running():
        if with_calls:
            load(name, _KEY)
            observer.note_early_changes()
        observer.port = _call(patcher.call)
    return observer


def replay(patcher: Patcher, undo: Collection[str]) -> None:
    """Run the patcher, then take back its changes at the places in `undo`."""
    if not undo:
        _call(patcher.call)
        return
    for change in run_observed(patcher, patcher.watch).snapshots.changes():
        if change.place in undo:
            change.undo()


def import_operators(patcher: Patcher) -> None:
    """Import the modules that define the variant's custom operators."""
    for name in patcher.imports:
        load(name, "variant.imports")


def _parse(text: str) -> tuple[str, ast.Call | None]:
    """Split `module.function(arguments)` into the dotted name and the call, if it has brackets."""
    name, bracket, rest = text.partition("(")
    name = name.strip().replace(":", ".")
    if not bracket:
        return name, None
    node = ast.parse(f"f({rest}", mode="eval").body
    assert isinstance(node, ast.Call)
    return name, node


def _call(text: str) -> str:
    """Run `module.function(arguments)`, or import a module that patches, and return the module's name."""
    name, node = _parse(text)
    function = load(name, _KEY)
    if isinstance(function, ModuleType) and node is None:
        return function.__name__
    if not callable(function):
        raise BadInput(f"{_KEY}: {name} is not a function")
    arguments = []
    keywords = {}
    if node is not None:
        arguments = [_argument(argument) for argument in node.args]
        keywords = {str(keyword.arg): _argument(keyword.value) for keyword in node.keywords}
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        example = f'"{name}(some.module, fast=True)"'
        raise BadInput(f"{_KEY}: {error}. Give literals and dotted names as arguments: {example}.") from None
    function(*arguments, **keywords)
    return _module_above(name)


def _argument(node: ast.expr) -> object:
    if isinstance(node, ast.Name | ast.Attribute):
        return load(ast.unparse(node), f"an argument of {_KEY}")
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise BadInput(f"{_KEY}: `{ast.unparse(node)}` is neither a literal nor a dotted name") from None


def _module_above(name: str) -> str:
    parent = name
    while "." in parent:
        parent = parent.rpartition(".")[0]
        if parent in sys.modules:
            return parent
    return name
