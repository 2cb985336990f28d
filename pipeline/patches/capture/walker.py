"""Follow calls and imports between functions, so that each registration has its callers' tests."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from ...pysource.aliases import callee_name
from ...pysource.bindings import defaults_by_name, parameters, positional_names
from ...pysource.source import Source, with_parents
from . import guards
from .calls import arguments_of
from .expressions import Expressions
from .features import SWITCH, feature_switch, initialise_feature
from .frames import WalkFrame
from .glue import SourceGlue
from .guards import Guard
from .known_calls import RECORD_TYPES, KnownCalls
from .literals import flag_or_default, items_method, method_of_variable, text_method
from .lookup import ValueLookup
from .port import Port
from .records import PatchRecorder
from .statements import Statements
from .values import (
    ClassValue,
    Constant,
    FlagsObject,
    Formula,
    FunctionValue,
    ImportedName,
    Instance,
    Items,
    Namespace,
    Value,
    one_of,
    options,
    syntax,
    unknown,
)

FLAG_NAMES = ("args", "*_args", "flags", "*parse_known_args")
"""Patterns for a parameter that holds the parsed command line, and for a function that returns it."""

_APPLY = "apply_patches"
_DEEPEST = 25

_Keywords = dict[str, Value]


class Walker:
    """Walks top levels and functions as they would run. Its `recorder` gets the patches on the way."""

    def __init__(
        self, port: Port, flag_names: Sequence[str], followed: Collection[ast.AST], glue: SourceGlue | None
    ) -> None:
        """`followed` holds the functions and top levels that may lead to a registration."""
        self.port = port
        self.lookup = ValueLookup(port, self._bind_top_level)
        self.expressions = Expressions(self.lookup, self._call)
        self.recorder = PatchRecorder(self.expressions, glue, followed)
        self.statements = Statements(self.expressions, self.recorder, self._import)
        self.entered: set[ast.AST] = set()
        self.methods_of_lists: set[str] = set()
        """The names of the methods that a loop has called on its objects."""
        self._known_calls = KnownCalls(self.expressions, self.statements.stores, self.recorder, self._import)
        self._flag_names = flag_names
        self._followed = followed
        self._active: list[ast.AST] = []
        self._loaded: dict[Source, dict[Guard, set[ast.AST]]] = {}

    def names_flags(self, name: str) -> bool:
        """Say whether a parameter or a function with this name gives the flags."""
        return any(fnmatchcase(name, pattern) for pattern in self._flag_names)

    def load_with_packages(self, module: Source) -> None:
        """Import a module as Python does: its packages first."""
        frame = WalkFrame(Namespace(module, module.name))
        for package in with_parents(module.name)[:-1]:
            self._import(package, frame)
        self.load(module)

    def load_alone(self, module: Source) -> None:
        """Import a module as if its packages were in the middle of their own import."""
        packages = filter(None, map(self.port.if_open, with_parents(module.name)[:-1]))
        self._active = [package.tree for package in packages]
        self.load(module)
        self._active = []

    def load(self, module: Source, guard: Guard = ()) -> None:
        """Walk a module's top level, in so far as no earlier import has."""
        earlier = self._loaded.setdefault(module, {})
        if not guard and earlier and () not in earlier:
            # It is always imported after all, so the conditions of the earlier imports say nothing.
            self.recorder.forget({site for sites in earlier.values() for site in sites})
            earlier.clear()
        if module.tree in self._active:
            return
        frame = WalkFrame(Namespace(module, module.name), guard)
        for earlier_guard in earlier:
            rest = frame.unless(earlier_guard)
            if rest is None:
                return
            frame = rest
        self.entered.add(module.tree)
        seen_before = set(self.recorder.seen)
        self._active.append(module.tree)
        self.statements.block(module.tree.body, frame)
        self._active.pop()
        earlier[guard] = self.recorder.seen - seen_before

    def enter(self, function: FunctionValue, given: list[Value], named: _Keywords, frame: WalkFrame) -> Value:
        """Walk a function's body, and give what it returns."""
        node = function.node
        if node in self._active or len(self._active) > _DEEPEST:
            return unknown(f"the result of {node.name}()")
        namespace = Namespace(function.namespace.module, None, function.namespace)
        namespace.names = self._arguments(function, given, named)
        inner = WalkFrame(namespace, frame.guard, frame.quiet, function)
        if not frame.quiet:
            self.entered.add(node)
            if isinstance(function.receiver, Instance) and function.receiver in self.statements.listed:
                self.methods_of_lists.add(node.name)
        self._active.append(node)
        reaches_the_end = self.statements.block(node.body, inner)
        self._active.pop()
        ways = [(guards.as_test(early.guard), early.value) for early in inner.exits]
        if reaches_the_end or not ways:
            returns_early = guards.join(ast.Or(), [test for test, _ in ways])
            ways.append((guards.negate(returns_early), Constant(None)))
        return _result(ways)

    def instantiate(
        self, cls: ClassValue, given: list[Value], named: _Keywords, frame: WalkFrame
    ) -> Instance:
        """Make an object of a class, walking its `__init__`."""
        instance = Instance(cls, made_under=frame.guard)
        initialiser = self.lookup.member(instance, "__init__")
        if isinstance(initialiser, FunctionValue):
            self.enter(initialiser, given, named, frame)
        return instance

    def _import(self, name: str, frame: WalkFrame) -> None:
        if frame.quiet:
            return
        module = self.port.if_open(name)
        if module and module.tree in self._followed:
            self.load(module, frame.guard)

    def _bind_top_level(self, namespace: Namespace) -> None:
        self.statements.block(namespace.module.tree.body, WalkFrame(namespace, quiet=True))

    def _arguments(self, function: FunctionValue, given: list[Value], named: _Keywords) -> _Keywords:
        """The value of each parameter in one call."""
        node = function.node
        values: _Keywords = {parameter.arg: unknown(f"`{parameter.arg}`") for parameter in parameters(node)}
        for name, default in defaults_by_name(node).items():
            values[name] = self.expressions.value(default, WalkFrame(function.namespace, quiet=True))
        if function.receiver is not None:
            given = [function.receiver, *given]
        positional = positional_names(node)
        if node.args.vararg:
            values[node.args.vararg.arg] = Items([((), extra) for extra in given[len(positional) :]])
        return values | dict(zip(positional, given, strict=False)) | named

    def _call(self, node: ast.Call, frame: WalkFrame) -> Value:
        if node in self.port.sites[frame.namespace.module]:
            self.recorder.registration(arguments_of(node), frame)
            return Constant(None)
        if callee_name(node.func).endswith(_APPLY) and not frame.quiet:
            self.recorder.applied = self.recorder.time
        if not self._gets_flags(node.func, frame):
            return self._plain_call(node, frame)
        getter = self.lookup.definition(self.expressions.value(node.func, frame))
        if isinstance(getter, ImportedName) and getter.dotted in RECORD_TYPES:
            return self._plain_call(node, frame)
        if isinstance(getter, FunctionValue) and getter.node in self._followed:
            self._plain_call(node, frame)
        return FlagsObject()

    def _gets_flags(self, callee: ast.expr, frame: WalkFrame) -> bool:
        """By its own name or, for a pattern with dots, by where it is imported from."""
        name = callee_name(callee).rpartition(".")[2]
        if self.names_flags(name):
            return True
        full_names = [pattern for pattern in self._flag_names if pattern.endswith(f".{name}")]
        if not full_names or any(isinstance(node, ast.Call) for node in ast.walk(callee)):
            return False
        getter = self.expressions.value(callee, frame)
        meanings = (getter, self.lookup.definition(getter))
        return any(getattr(meaning, "dotted", None) in full_names for meaning in meanings)

    def _plain_call(self, node: ast.Call, frame: WalkFrame) -> Value:
        given = [self.expressions.value(argument, frame) for argument in node.args]
        named = {
            keyword.arg or "**": self.expressions.value(keyword.value, frame) for keyword in node.keywords
        }
        if "**" in named or any(isinstance(argument, ast.Starred) for argument in node.args):
            return frame.unknown(node)
        match node.func:
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name):
                return self._inherited(name, given, named, frame) or frame.unknown(node)
            case ast.Attribute(value=base, attr=name):
                owner = self.expressions.value(base, frame)
                if not named and (result := self._method_of_literal(owner, name, given, frame)):
                    return result
                callees = self.expressions.attribute(owner, name) or frame.unknown(node)
            case _:
                callees = self.expressions.value(node.func, frame)
        ways = [
            (guards.as_test(guard), self._apply(callee, node, given, named, replace(frame, guard=guard)))
            for guard, callee in options(callees, frame.guard)
        ]
        return _result(ways)

    def _method_of_literal(
        self, owner: Value, name: str, given: list[Value], frame: WalkFrame
    ) -> Value | None:
        match self.expressions.constant(owner):
            case FlagsObject() if name == "get":
                return flag_or_default(given)
            case Items() as items:
                arguments = [self.expressions.constant(argument) for argument in given]
                return items_method(items, name, arguments, frame.guard)
            case Constant(value=str(text)):
                return text_method(text, name, given)
            case Formula(tree=tree):
                return method_of_variable(tree, name, given)
        return None

    def _inherited(self, name: str, given: list[Value], named: _Keywords, frame: WalkFrame) -> Value | None:
        """The result of `super().name(...)`."""
        if frame.function is None or frame.function.receiver is None:
            return None
        receiver = frame.function.receiver
        method = self.lookup.member(receiver, name, after=frame.function.owner)
        if isinstance(method, FunctionValue):
            return self.enter(method, given, named, frame)
        if name == "__init__" and isinstance(receiver, Instance) and receiver.of:
            initialise_feature(receiver, self.lookup.lineage(receiver.of), given, named)
        if name == SWITCH and isinstance(receiver, Instance):
            return Formula(feature_switch(receiver))
        return None

    def _apply(
        self, callee: Value, node: ast.Call, given: list[Value], named: _Keywords, frame: WalkFrame
    ) -> Value:
        if callee == ImportedName("os.environ.get"):
            # A condition can import only what a module holds.
            callee = ImportedName("os.getenv")
        defined = self.lookup.definition(callee)
        if isinstance(defined, ClassValue):
            if self._takes_part(defined):
                return self.instantiate(defined, given, named, frame)
            return frame.unknown(node)
        if isinstance(defined, ImportedName):
            if result := self._known_calls.result(defined.dotted, node, given, named, frame):
                return result
        elif isinstance(defined, FunctionValue) and self._follows(defined):
            result = self.enter(defined, given, named, frame)
            if not isinstance(result, Formula) or not guards.unreadable_part(result.tree):
                return result
        # A condition makes the call itself, at run time.
        unreadable = frame.unreadable(node)
        arguments = [syntax(argument, unreadable) for argument in given]
        keywords = [ast.keyword(name, syntax(value, unreadable)) for name, value in named.items()]
        call = ast.Call(syntax(callee, unreadable), arguments, keywords)
        return Formula(unreadable if guards.unreadable_part(call) else call)

    def _follows(self, function: FunctionValue) -> bool:
        """Any other function is better called by name from a condition, as the adaptor calls it."""
        nameless = function.dotted is None or isinstance(function.receiver, Instance)
        return nameless or function.node in self._followed or function.namespace.module in self.port.adaptors

    def _takes_part(self, cls: ClassValue) -> bool:
        """Whether a class helps to patch. What objects of any other class hold is left to run time."""
        classes = [base for base in self.lookup.lineage(cls) if isinstance(base, ClassValue)]
        if any(base.members.module in self.port.adaptors for base in classes):
            return True
        return any(statement in self._followed for base in classes for statement in base.node.body)


def _result(ways: list[tuple[ast.expr, Value]]) -> Value:
    """The only way needs no test, since the caller's guard is what leads there."""
    match ways:
        case [(_, value)]:
            return value
    return one_of(ways)
