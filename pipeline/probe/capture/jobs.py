"""Jobs that run a user's patching function and say what it changed."""

from __future__ import annotations

import ast
import contextlib
import importlib
import inspect
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..failures import BadInput
from ..lookup import load
from .records import Sorter, is_code, patches_elsewhere
from .snapshots import Change, module_of
from .watch import Watch

_KEY = "the patching function"


def survey(request: Mapping[str, Any]) -> list[str]:
    """Job: the packages that the function patches, for when none are named."""
    watch, changes = _observe({**request, "watch": None})

    def is_patch(change: Change) -> bool:
        if watch.is_port(change.snapshot.module):
            return is_code(change.old) and is_code(change.new)
        return patches_elsewhere(change) or watch.is_port(module_of(change.new) or "")

    packages = {each.snapshot.module.partition(".")[0] for each in changes if is_patch(each)}
    return sorted(packages - sys.stdlib_module_names)


def changed(request: Mapping[str, Any]) -> dict[str, Any]:
    """Job: what differs afterwards, but for the changes whose signatures are in `ignore`."""
    watch, changes = _observe(request, with_calls=True)
    homes = {module_of(each.new) for each in changes if each.snapshot.kind in ("module", "class")}
    port = {name for name in homes if name and watch.is_port(name)} | {watch.port}
    ignored = set(request.get("ignore", ()))
    changes = [each for each in changes if each.signature not in ignored]
    sorter = Sorter(watch, changes, request["glue"])
    sorter.sort()
    planted = [place for place in watch.planted_modules() if place not in ignored]
    return {
        "libraries": [name for name in watch.imported if watch.is_watched(name) and name not in port],
        "signatures": [
            *([each.signature, each.place] for each in changes),
            *([each, each] for each in planted),
        ],
        "on_import": watch.on_import,
        "targets": sorter.targets,
        "left_out": sorter.left_out | dict.fromkeys(planted, "it puts in a whole module"),
        "notes": sorter.notes,
        "glue": sorter.glue.source() if sorter.glue.definitions else None,
        "unseen": [each for each in request["watch"] if each not in sys.modules],
    }


def control(request: Mapping[str, Any]) -> list[str]:
    """Job: the signatures of what importing the watched modules changes, with no patching function."""
    _import_operators(request)
    watch = Watch(request["watch"], "")
    with watch.running():
        for name in request["libraries"]:
            # Some import only once they are patched. What they change is then reported, not hidden.
            with contextlib.suppress(Exception):
                importlib.import_module(name)
    return [*(each.signature for each in watch.snapshots.changes()), *watch.planted_modules()]


def replay(plan: Mapping[str, Any]) -> None:
    """Run the function, then take back its changes at the places in `undo`."""
    if not plan.get("undo"):
        _call(plan["call"])
        return
    for change in _observe(plan)[1]:
        if change.place in plan["undo"]:
            change.undo()


def _import_operators(request: Mapping[str, Any]) -> None:
    for name in request["imports"]:
        load(name, "variant.imports")


def _observe(request: Mapping[str, Any], *, with_calls: bool = False) -> tuple[Watch, list[Change]]:
    _import_operators(request)
    watch = Watch(request["watch"], _parse(request["call"])[0], with_calls=with_calls)
    with watch.running():
        if with_calls:
            load(watch.port, _KEY)
            watch.note_early_changes()
        watch.port = _call(request["call"])
    return watch, list(watch.snapshots.changes())


def _parse(text: str) -> tuple[str, ast.Call | None]:
    name, bracket, rest = text.partition("(")
    node = ast.parse(f"f({rest}", mode="eval").body if bracket else None
    return name.strip().replace(":", "."), node if isinstance(node, ast.Call) else None


def _call(text: str) -> str:
    """Run `module.function(arguments)`, or import a module that patches. Returns the module's name."""
    name, node = _parse(text)
    function = load(name, _KEY)
    if isinstance(function, ModuleType) and node is None:
        return function.__name__
    if not callable(function):
        raise BadInput(f"{_KEY}: {name} is not a function")
    arguments = [_argument(each) for each in node.args] if node else []
    keywords = {str(each.arg): _argument(each.value) for each in node.keywords} if node else {}
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        example = f'"{name}(some.module, fast=True)"'
        raise BadInput(f"{_KEY}: {error}. Give literals and dotted names as arguments: {example}.") from None
    function(*arguments, **keywords)
    parents = (name.rsplit(".", up)[0] for up in range(1, name.count(".") + 1))
    return next((each for each in parents if each in sys.modules), name)


def _argument(node: ast.expr) -> Any:
    if isinstance(node, ast.Name | ast.Attribute):
        return load(ast.unparse(node), f"an argument of {_KEY}")
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise BadInput(f"{_KEY}: `{ast.unparse(node)}` is neither a literal nor a dotted name") from None
