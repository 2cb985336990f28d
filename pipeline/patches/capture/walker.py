"""Follow calls and imports between functions, so that each registration has its callers' tests."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from . import guards
from .calls import arguments_of, callee_name
from .expressions import Expressions, Frame
from .guards import Guard
from .literals import flag_or_default, use_items, use_text
from .modules import Module, Modules
from .names import Names
from .records import Recorder
from .statements import Statements
from .values import (
    Class,
    Constant,
    Flags,
    Formula,
    Function,
    Imported,
    Instance,
    Items,
    Scope,
    Value,
    one_of,
    options,
    syntax,
    unknown,
)

FLAG_NAMES = ("args", "*_args", "flags", "*parse_known_args")
"""Patterns for a parameter that holds the parsed command line, and for a function that returns it."""

_DEEPEST = 25
_RECORD_TYPES = ("argparse.Namespace", "types.SimpleNamespace")
_FEATURE_PARAMETERS = ("feature_name", "optimization_level")


class Walker:
    def __init__(self, modules: Modules, flag_names: Sequence[str], followed: Collection[ast.AST]) -> None:
        """`followed` holds the functions and top levels that may lead to a registration."""
        self.modules, self.flag_names, self.followed = modules, flag_names, followed
        self.names = Names(modules, self._bind_top_level)
        self.expressions = Expressions(self.names, self._call)
        self.recorder = Recorder(self.expressions)
        self.statements = Statements(self.expressions, self.recorder, self._import)
        self.entered: set[ast.AST] = set()
        self._active: list[ast.AST] = []
        self._loaded: dict[Module, dict[Guard, set[ast.AST]]] = {}

    def names_flags(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.flag_names)

    def load(self, module: Module, guard: Guard = ()) -> None:
        """Walk a module's top level, in so far as no earlier import has."""
        earlier = self._loaded.setdefault(module, {})
        if not guard and earlier and () not in earlier:
            # It is always imported after all, so the conditions of the earlier imports say nothing.
            self.recorder.forget({site for sites in earlier.values() for site in sites})
            earlier.clear()
        frame: Frame | None = Frame(Scope(module, module.name), guard)
        for each in earlier:
            frame = frame and frame.under(guards.negate(guards.as_test(each)))
        if frame and module.tree not in self._active:
            self.entered.add(module.tree)
            before = set(self.recorder.seen)
            self._active.append(module.tree)
            self.statements.block(module.tree.body, frame)
            self._active.pop()
            earlier[guard] = self.recorder.seen - before

    def _import(self, name: str, frame: Frame) -> None:
        if not frame.quiet and (module := self.modules.if_parsed(name)) and module.tree in self.followed:
            self.load(module, frame.guard)

    def _bind_top_level(self, scope: Scope) -> None:
        self.statements.block(scope.module.tree.body, Frame(scope, quiet=True))

    def enter(
        self, function: Function, given: Sequence[Value], named: dict[str, Value], frame: Frame
    ) -> Value:
        """Walk a function's body, and return what it returns."""
        node = function.node
        if node in self._active or len(self._active) > _DEEPEST:
            return unknown(f"the result of {node.name}()")
        scope = Scope(function.scope.module, None, function.scope)
        scope.names = self._parameters(function, given, named)
        inner = Frame(scope, frame.guard, frame.quiet, function)
        if not frame.quiet:
            self.entered.add(node)
        self._active.append(node)
        goes_on = self.statements.block(node.body, inner)
        self._active.pop()
        ways = [(guards.as_test(each.guard), each.value) for each in inner.exits]
        if goes_on or not ways:
            ways.append((guards.negate(guards.join(ast.Or(), [test for test, _ in ways])), Constant(None)))
        return ways[0][1] if len(ways) == 1 else one_of(ways)

    def _parameters(
        self, function: Function, given: Sequence[Value], named: dict[str, Value]
    ) -> dict[str, Value]:
        signature = function.node.args
        positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        keywords = [each.arg for each in signature.kwonlyargs]
        starred = [each.arg for each in (signature.vararg, signature.kwarg) if each]
        values: dict[str, Value] = {name: unknown(f"`{name}`") for name in (*positional, *keywords, *starred)}
        defaults = [*zip(reversed(positional), reversed(signature.defaults), strict=False)]
        for name, default in [*defaults, *zip(keywords, signature.kw_defaults, strict=True)]:
            if default is not None:
                values[name] = self.expressions.value(default, Frame(function.scope, quiet=True))
        given = [*filter(None, [function.receiver]), *given]
        if signature.vararg:
            values[signature.vararg.arg] = Items([((), each) for each in given[len(positional) :]])
        return values | dict(zip(positional, given, strict=False)) | named

    def instantiate(
        self, cls: Class, given: Sequence[Value], named: dict[str, Value], frame: Frame
    ) -> Instance:
        instance = Instance(cls, made_under=frame.guard)
        if isinstance(initialiser := self.names.member(instance, "__init__"), Function):
            self.enter(initialiser, given, named, frame)
        return instance

    def _call(self, node: ast.Call, frame: Frame) -> Value:
        if node in frame.scope.module.sites:
            self.recorder.registration(arguments_of(node), frame)
            return Constant(None)
        if self._gets_flags(node.func, frame):
            getter = self.names.definition(self.expressions.value(node.func, frame))
            if isinstance(getter, Imported) and getter.dotted in _RECORD_TYPES:
                return self._plain_call(node, frame)
            if isinstance(getter, Function) and getter.node in self.followed:
                self._plain_call(node, frame)
            return Flags()
        return self._plain_call(node, frame)

    def _gets_flags(self, callee: ast.expr, frame: Frame) -> bool:
        """By its own name or, for a pattern with dots, by where it is imported from."""
        name = callee_name(callee).rpartition(".")[2]
        if self.names_flags(name):
            return True
        dotted = [each for each in self.flag_names if each.endswith(f".{name}")]
        if not dotted or any(isinstance(each, ast.Call) for each in ast.walk(callee)):
            return False
        getter = self.expressions.value(callee, frame)
        return any(
            getattr(each, "dotted", None) in dotted for each in (getter, self.names.definition(getter))
        )

    def _plain_call(self, node: ast.Call, frame: Frame) -> Value:
        given = [self.expressions.value(each, frame) for each in node.args]
        named = {each.arg or "**": self.expressions.value(each.value, frame) for each in node.keywords}
        if "**" in named or any(isinstance(each, ast.Starred) for each in node.args):
            return Formula(frame.unreadable(node))
        result: Value | None = None
        match node.func:
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name):
                return self._inherited(name, given, named, frame) or Formula(frame.unreadable(node))
            case ast.Attribute(value=base, attr=name):
                owner = self.expressions.value(base, frame)
                result = None if named else self._method_of_literal(owner, name, given, frame)
                callees = self.expressions.attribute(owner, name) or Formula(frame.unreadable(node))
            case _:
                callees = self.expressions.value(node.func, frame)
        if result is not None:
            return result
        ways = [
            (guards.as_test(guard), self._apply(callee, node, given, named, replace(frame, guard=guard)))
            for guard, callee in options(callees, frame.guard)
        ]
        return ways[0][1] if len(ways) == 1 else one_of(ways)

    def _method_of_literal(self, owner: Value, name: str, given: list[Value], frame: Frame) -> Value | None:
        owner = self.expressions.constant(owner)
        if isinstance(owner, Flags) and name == "get":
            return flag_or_default(given)
        if isinstance(owner, Items):
            return use_items(owner, name, [self.expressions.constant(each) for each in given], frame.guard)
        if isinstance(owner, Constant) and isinstance(owner.value, str):
            return use_text(owner.value, name, given)
        return None

    def _inherited(
        self, name: str, given: list[Value], named: dict[str, Value], frame: Frame
    ) -> Value | None:
        if frame.function is None or (receiver := frame.function.receiver) is None:
            return None
        if isinstance(method := self.names.member(receiver, name, after=frame.function.owner), Function):
            return self.enter(method, given, named, frame)
        if name == "__init__" and isinstance(receiver, Instance):
            self._initialise_feature(receiver, dict(zip(_FEATURE_PARAMETERS, given, strict=False)) | named)
        return None

    def _initialise_feature(self, instance: Instance, named: dict[str, Value]) -> None:
        """What MindSpeed's base class of features does, for when its source is not among the given ones."""
        bases = self.names.lineage(instance.of) if instance.of else ()
        name, level = named.get("feature_name"), named.get("optimization_level", Constant(2))
        if any(isinstance(each, Imported) and each.dotted.endswith("Feature") for each in bases):
            if isinstance(name, Constant) and isinstance(name.value, str):
                instance.attributes["feature_name"] = Constant(name.value.strip().replace("-", "_"))
            instance.attributes |= {
                "optimization_level": level,
                "default_patches": Constant(level == Constant(0)),
            }

    def _apply(
        self, callee: Value, node: ast.Call, given: list[Value], named: dict[str, Value], frame: Frame
    ) -> Value:
        defined = self.names.definition(callee)
        if isinstance(defined, Class):
            takes_part = self._takes_part(defined)
            return (
                self.instantiate(defined, given, named, frame)
                if takes_part
                else Formula(frame.unreadable(node))
            )
        if isinstance(defined, Imported):
            if (result := self._well_known(defined.dotted, node, given, named, frame)) is not None:
                return result
        elif isinstance(defined, Function) and self._follows(defined):
            result = self.enter(defined, given, named, frame)
            if not isinstance(result, Formula) or not guards.unreadable_part(result.tree):
                return result
        unreadable = frame.unreadable(node)
        function, *arguments = (syntax(each, unreadable) for each in (callee, *given))
        keywords = [ast.keyword(name, syntax(value, unreadable)) for name, value in named.items()]
        call = ast.Call(function, arguments, keywords)
        return Formula(unreadable if guards.unreadable_part(call) else call)

    def _follows(self, function: Function) -> bool:
        """Any other function is better called by name from a condition, as the adaptor calls it."""
        nameless = function.dotted is None or isinstance(function.receiver, Instance)
        return nameless or function.node in self.followed or function.scope.module.is_adaptor

    def _takes_part(self, cls: Class) -> bool:
        """Whether a class helps to patch. What objects of any other class hold is left to run time."""
        return any(
            each.members.module.is_adaptor or any(node in self.followed for node in each.node.body)
            for each in self.names.lineage(cls)
            if isinstance(each, Class)
        )

    def _well_known(
        self, dotted: str, node: ast.Call, given: list[Value], named: dict[str, Value], frame: Frame
    ) -> Value | None:
        match dotted, given:
            case "builtins.setattr", [owner, Constant(value=str(name)), value]:
                self.statements.set_attribute(owner, name, value, node.args[2], frame)
                return Constant(None)
            case "builtins.setattr", [Imported(), _, _]:
                self.recorder.table_entry(node, frame)
            case "builtins.getattr", [owner, Constant(value=str(name)), *default]:
                if not default or isinstance(owner, Instance):
                    return self.expressions.attribute(owner, name)
            case "builtins.bool" | "builtins.list" | "builtins.tuple", [Items() | Flags() as same]:
                return same
            case "collections.namedtuple", _:
                return Imported(_RECORD_TYPES[0])
            case _, [] if dotted in _RECORD_TYPES:
                return Instance(None, named, frame.guard)
        return None
