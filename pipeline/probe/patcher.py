"""Run a port's own patching code: a module that patches when it is imported, a function, or a call."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

from .failures import BadInput
from .lookup import load

KEY = "variant.patcher"


@dataclass
class PatcherRun:
    """What is known of a patcher once it has run."""

    module: str
    """The module that is the patcher, or in which its function was found."""
    arguments: dict[str, object]
    """The values that its call gives, by parameter."""
    defaults: dict[str, object]
    """The values of all its parameters."""


def set_argv(argv: Sequence[str]) -> None:
    """Give this process the port's command line. It stays, since ports also read their flags later."""
    sys.argv[1:] = argv


def name_of(text: str, key: str = KEY) -> str:
    """Give the dotted name of a patcher, without its arguments. `key` names it in messages."""
    name, _ = _parse(text, key)
    return name


def run(text: str, key: str = KEY) -> PatcherRun:
    """Import the patcher, and call it unless it is a module. `key` names it in messages."""
    name, node = _parse(text, key)
    function = load(name, key)
    if isinstance(function, ModuleType) and node is None:
        return PatcherRun(function.__name__, {}, {})
    if not callable(function):
        raise BadInput(f"{key}: {name} is not a function")
    arguments = []
    keywords = {}
    if node is not None:
        arguments = [_argument(argument, key) for argument in node.args]
        keywords = {str(keyword.arg): _argument(keyword.value, key) for keyword in node.keywords}
    try:
        bound = inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        example = f'"{name}(some.module, fast=True)"'
        raise BadInput(f"{key}: {error}. Give literals and dotted names as arguments: {example}.") from None
    function(*arguments, **keywords)
    given = {**bound.arguments, **keywords}
    bound.apply_defaults()
    return PatcherRun(_module_above(name), given, dict(bound.arguments))


def _parse(text: str, key: str) -> tuple[str, ast.Call | None]:
    """Split `module.function(arguments)` into the dotted name and the call, if it has brackets."""
    name, bracket, rest = text.partition("(")
    name = name.strip().replace(":", ".")
    if not bracket:
        return name, None
    try:
        node = ast.parse(f"f({rest}", mode="eval").body
    except SyntaxError:
        node = None
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        raise BadInput(f"{key}: '{text}' is not one call, such as package.function(fast=True)")
    return name, node


def _argument(node: ast.expr, key: str) -> object:
    if isinstance(node, ast.Name | ast.Attribute):
        return load(ast.unparse(node), f"an argument of {key}")
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise BadInput(f"{key}: `{ast.unparse(node)}` is neither a literal nor a dotted name") from None


def _module_above(name: str) -> str:
    parent = name
    while "." in parent:
        parent = parent.rpartition(".")[0]
        if parent in sys.modules:
            return parent
    return name
