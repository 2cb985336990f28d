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

from .capture_records import Sorter, patches_elsewhere
from .capture_snapshots import Change, module_of
from .capture_watch import Watch
from .failures import BadInput
from .lookup import load

_KEY = "the patching function"


def survey(request: Mapping[str, Any]) -> list[str]:
    """Job: the packages that the function patches, for when none are named."""
    watch, changes = _observe({**request, "watch": []})
    patched = (each.snapshot.module for each in changes if patches_elsewhere(each))
    packages = {module.partition(".")[0] for module in patched if not watch.is_port(module)}
    return sorted(packages - sys.stdlib_module_names)


def changed(request: Mapping[str, Any]) -> dict[str, Any]:
    """Job: the places that differ afterwards, and the modules that a run without patches should import."""
    watch, changes = _observe(request, with_calls=True)
    homes = {module_of(each.new) for each in changes if each.snapshot.kind in ("module", "class")}
    port = {name for name in homes if name and watch.is_port(name)} | {watch.port}
    libraries = [name for name in watch.imported if watch.is_watched(name) and name not in port]
    ignored = set(request.get("ignore", ()))
    sorter = Sorter(watch, [each for each in changes if each.place not in ignored], request["glue"])
    sorter.sort()
    planted = {f"sys.modules[{name!r}]": "it puts in a whole module" for name in watch.planted_modules()}
    return {
        "libraries": libraries,
        "places": [*(each.place for each in changes), *planted],
        "targets": sorter.targets,
        "left_out": {
            place: why for place, why in (sorter.left_out | planted).items() if place not in ignored
        },
        "notes": sorter.notes,
        "glue": sorter.glue.source() if sorter.glue.definitions else None,
        "unseen": [each for each in watch.packages if each not in sys.modules],
    }


def control(request: Mapping[str, Any]) -> list[str]:
    """Job: the places that importing the watched modules changes, with no patching function."""
    watch = Watch(request["watch"], "")
    with watch.running():
        for name in request["libraries"]:
            # Some import only once they are patched. What they change is then reported, not hidden.
            with contextlib.suppress(Exception):
                importlib.import_module(name)
    planted = [f"sys.modules[{name!r}]" for name in watch.planted_modules()]
    return [*(each.place for each in watch.snapshots.changes()), *planted]


def replay(plan: Mapping[str, Any]) -> None:
    """Run the function, then take back its changes at the places in `undo`."""
    if not plan.get("undo"):
        _call(plan["call"])
        return
    for change in _observe(plan)[1]:
        if change.place in plan["undo"]:
            change.undo()


def _observe(request: Mapping[str, Any], *, with_calls: bool = False) -> tuple[Watch, list[Change]]:
    for name in request.get("imports", ()):
        load(name, "variant.imports")
    watch = Watch(request["watch"], _parse(request["call"])[0], with_calls=with_calls)
    with watch.running():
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
