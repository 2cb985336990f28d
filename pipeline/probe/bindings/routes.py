"""Find the flags that a patcher ran with, and ask baked source where its routed names lead under them."""

from __future__ import annotations

import argparse
import base64
import contextlib
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ...formats.bindings import LOAD_FAILURE
from ..lookup import load
from ..monkey.members import MISSING
from ..patcher import PatcherRun
from . import slots

RUNTIME = "_kiln"
"""The name of the package that baked source brings along."""


@dataclass
class UnresolvedRoute:
    """Takes the place of a routed name whose patch could not be chosen or loaded."""

    reason: str


@contextlib.contextmanager
def parsed_arguments() -> Iterator[list[object]]:
    """Collect each result of `argparse` inside the block. A port may keep its flags to itself."""
    results: list[object] = []
    parse = argparse.ArgumentParser.parse_known_args

    def parse_and_note(*args: Any, **kwargs: Any) -> object:
        namespace, rest = parse(*args, **kwargs)
        results.append(namespace)
        return namespace, rest

    argparse.ArgumentParser.parse_known_args = parse_and_note  # type: ignore[method-assign,assignment]
    try:
        yield results
    finally:
        if argparse.ArgumentParser.parse_known_args is parse_and_note:
            argparse.ArgumentParser.parse_known_args = parse  # type: ignore[method-assign]


def patcher_flags(
    run: PatcherRun, parsed: Sequence[object], flags_from: str | None, names: Sequence[str]
) -> dict[str, str]:
    """Pickle the flags that a patcher ran with.

    The arguments of its call come first, then what `flags_from` gives now, its defaults, and what it parsed.
    """
    sources: list[object] = [*parsed, run.defaults]
    if flags_from:
        # Megatron's, for one, refuses until training has begun.
        with contextlib.suppress(Exception, SystemExit):
            sources.append(load(flags_from, "variant.flags_from")())
    flags: dict[str, object] = {}
    for source in (*sources, run.arguments):
        flags |= _flags_in(source, names)
    pickled = {}
    for name, value in flags.items():
        # A condition that needs a flag which cannot be carried over is named as unresolved.
        with contextlib.suppress(Exception):
            pickled[name] = base64.b64encode(pickle.dumps(value)).decode()
    return pickled


def _flags_in(source: object, names: Sequence[str]) -> dict[str, object]:
    if isinstance(source, Mapping):
        return {name: value for name, value in source.items() if isinstance(name, str)}
    known = [*names, *getattr(source, "__dict__", ())]
    return {name: getattr(source, name) for name in known if hasattr(source, name)}


class _CarriedFlags:
    """Unpickles a flag when a condition reads it, since that may import its class."""

    def __init__(self, pickled: Mapping[str, str]) -> None:
        self.__pickled = pickled

    def __getattr__(self, name: str) -> object:
        if name not in self.__pickled:
            raise AttributeError(f"the patcher's flags have no '{name}'")
        # The other side of this same check has written it.
        return pickle.loads(base64.b64decode(self.__pickled[name]))


def runtimes() -> list[ModuleType]:
    """List the copies of baked source's run-time support that are loaded."""
    return [module for name, module in list(sys.modules.items()) if name.rpartition(".")[2] == RUNTIME]


def left_behind() -> list[str]:
    """Name each proxy that is still held where the real object should be."""
    return sorted(text for runtime in runtimes() for text in runtime.left_behind())


class RouteResolver:
    """Gives the real object for a proxy of baked source, and any other value as it is."""

    def __init__(self, flags: Mapping[str, str]) -> None:
        self._flags = _CarriedFlags(flags)
        self._runtime: ModuleType | None = None
        self._module_count = 0
        self._answers: dict[int, tuple[object, object]] = {}

    def __call__(self, value: object) -> object:
        if self._runtime is None and len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            self._runtime = next(iter(runtimes()), None)
        if self._runtime is None or type(value) in slots.SCALARS:
            return value
        if id(value) not in self._answers:
            self._answers[id(value)] = value, self._ask(self._runtime, value)
        return self._answers[id(value)][1]

    def _ask(self, runtime: ModuleType, value: object) -> object:
        try:
            meant = runtime.resolve(value, self._flags)
        except Exception as error:  # noqa: BLE001 - a condition, an import or a factory of the user's has raised
            if type(error).__name__ == "Undecided":
                return UnresolvedRoute(str(error))
            first_line = str(error).partition("\n")[0]
            return UnresolvedRoute(f"{LOAD_FAILURE}{type(error).__name__}: {first_line}")
        if type(meant) is object and any(meant is copy.MISSING for copy in runtimes()):
            return MISSING
        return meant
