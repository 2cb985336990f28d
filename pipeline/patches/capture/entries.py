"""Find where a port's patching starts, and walk it from there."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ...errors import Problem
from ...pysource.bindings import defaults_by_name, positional_names
from ...pysource.source import Source
from ...wording import listing
from . import guards
from .callers import CodeBody
from .calls import is_spelt
from .features import SWITCH, feature_switch
from .frames import WalkFrame
from .values import (
    ClassValue,
    Constant,
    FlagsObject,
    FunctionValue,
    Instance,
    Value,
    flag,
    optional_flag,
    truth,
    unknown,
)
from .walker import Walker


class EntryPoints:
    """Walks the bodies that nothing has run yet. No source tells in which order two of them run."""

    def __init__(self, walker: Walker, leads: Sequence[CodeBody]) -> None:
        """`leads` are the bodies that may come to a patch, those that no other uses first."""
        self._walker = walker
        self._recorder = walker.recorder
        self._leads = leads

    def walk_feature_list(self, modules: Sequence[Source]) -> Iterator[Problem]:
        """Walk the module that lists the port's features. An adaptor may import it by a long way round."""
        if len(modules) == 1:
            self._walker.load_alone(modules[0])
            yield Problem(
                "its list of features was taken to be set before the adaptor runs", modules[0].label
            )

    def walk_patcher(self, name: str) -> bool:
        """Walk one module or function as the only entry point, and say whether it is in these sources."""
        body = next((body for body in self._leads if ".".join((body.module.name, *body.path)) == name), None)
        if body is None:
            return False
        self._walker.load_with_packages(body.module)
        if body.path:
            self._call(body)
        return True

    def walk_top_levels(self, given: Collection[Source]) -> Iterator[Problem]:
        """Walk each module that no earlier one has imported, and give notes on what that assumes."""
        adaptors = []
        for body in self._leads:
            if body.path or body.node in self._walker.entered or body.module not in given:
                continue
            before = self._begin()
            self._walker.load_with_packages(body.module)
            if new := self._recorder.records[before:]:
                [(main_file, _)] = Counter(record.patch.manifest for record in new).most_common(1)
                adaptors.append(main_file)
                if body.is_used:
                    yield Problem("it was read as if it is always imported", body.module.label)
        if len(adaptors) > 1:
            yield Problem(f"{listing(adaptors)} were all read, but may not be meant to run together")

    def walk_functions(self, candidates: Collection[CodeBody]) -> Iterator[Problem]:
        """Walk each of these functions that nothing has called, and give a note on those that patch."""
        self._recorder.settled = frozenset(self._recorder.seen)
        for body in self._leads:
            if not body.path or body.node in self._walker.entered or body not in candidates:
                continue
            # Where code has gone through a list of features, those that are not in it do not apply.
            is_unlisted = len(body.path) > 1 and body.path[-1] in self._walker.methods_of_lists
            if is_unlisted or is_spelt(".".join(body.path), self._walker.port.spellings):
                continue
            before = self._begin()
            self._call(body)
            if len(self._recorder.records) > before:
                message = f"no call of {'.'.join(body.path)} was found, so it was read as if it is called"
                yield Problem(message, body.module.label, body.line)

    def _begin(self) -> int:
        self._recorder.entry += 1
        return len(self._recorder.records)

    def _call(self, body: CodeBody) -> None:
        """Call a function with unknown arguments; a method, on a new object of its class."""
        walker = self._walker
        namespace = walker.lookup.top_level(body.module)
        frame: WalkFrame | None = WalkFrame(namespace)
        value = namespace.names.get(body.path[0])
        for name in body.path[1:]:
            if value is None:
                return
            if isinstance(value, ClassValue) and name == body.path[-1]:
                value = walker.instantiate(value, [], {}, WalkFrame(namespace, quiet=True))
            if isinstance(value, Instance):
                frame = WalkFrame(namespace).under(self._switch(value, WalkFrame(namespace, quiet=True)))
            value = walker.lookup.member(value, name)
        if frame and isinstance(value, FunctionValue) and value.node is body.node:
            walker.enter(value, [], self._arguments(value), frame)

    def _switch(self, feature: Instance, frame: WalkFrame) -> ast.expr:
        """Make the test under which MindSpeed runs a feature."""
        method = self._walker.lookup.member(feature, SWITCH)
        if not isinstance(method, FunctionValue):
            return feature_switch(feature)
        answer = self._walker.enter(method, [FlagsObject()], {}, frame)
        return truth(answer, guards.unreadable(f"the answer of `{SWITCH}`"))

    def _arguments(self, function: FunctionValue) -> dict[str, Value]:
        """A keyword parameter is a flag, with its default."""
        node = function.node
        defaults = defaults_by_name(node)
        keywords = [keyword.arg for keyword in node.args.kwonlyargs]
        arguments: dict[str, Value] = {}
        for name in [*positional_names(node), *keywords][function.receiver is not None :]:
            default = defaults.get(name)
            if self._walker.names_flags(name):
                arguments[name] = FlagsObject()
            elif isinstance(default, ast.Constant):
                arguments[name] = optional_flag(Constant(name), Constant(default.value))
            elif default is None and name in keywords:
                arguments[name] = flag(name)
            else:
                arguments[name] = unknown(f"the parameter `{name}`")
        return arguments
