"""How to make a patch again: by its name, by calling its factory, or from a copy of its source."""

from __future__ import annotations

import contextlib
import enum
import functools
import inspect
import math
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from ..monkey.members import MISSING, is_among
from ..stubs import stub_name
from .expressions import (
    THE_ORIGINAL,
    AttributeRecipe,
    CallRecipe,
    FactoryRecipe,
    LiteralRecipe,
    Recipe,
    parts_of,
    uses_original,
)
from .function_copies import closure_of, copy_of
from .names import ImportableName, Inexpressible, NameDirectory
from .observer import FactoryCall, PatcherObserver

_DEEPEST = 40


class RecipeFinder:
    """Finds recipes for the patch of one target, and for all that it holds."""

    def __init__(
        self, observer: PatcherObserver, directory: NameDirectory, originals: list[object], owners: set[int]
    ) -> None:
        """`owners` holds the `id` of each module and class that was patched."""
        self._calls = observer.calls
        self._directory = directory
        self._originals = originals
        self._owners = owners
        self._making: list[int] = []

    def of(self, value: object) -> Recipe:
        """Find a recipe for a value, or raise `Inexpressible`."""
        if is_among(value, self._originals):
            return THE_ORIGINAL
        if id(value) in self._making or len(self._making) > _DEEPEST:
            raise Inexpressible("it refers to itself")
        if literal := self._literal(value):
            return literal
        self._making.append(id(value))
        try:
            return self._built(value)
        finally:
            self._making.pop()

    def _built(self, value: object) -> Recipe:
        if stub := stub_name(value):
            return _from_stub(stub)
        made = []
        if not isinstance(value, ModuleType):
            made = list(self._from_calls(value))
        # A wrapper may have a name, but baked source must wrap the original that it has.
        if wrappers := [recipe for recipe in made if uses_original(recipe)]:
            return min(wrappers, key=lambda recipe: len(list(parts_of(recipe))))
        if name := self._directory.name_of(value):
            return name
        if assembled := self._assembled(value):
            return assembled
        if made and not self._holds_original(value):
            return made[0]
        if type(value) is FunctionType:
            return self._copied(value)
        what = f"a {type(value).__name__} object"
        if isinstance(value, type):
            what = f"the class {value.__qualname__}"
        raise Inexpressible(f"it needs {what}, which has no name at module level")

    def _literal(self, value: object) -> Recipe | None:
        if type(value) is float and not math.isfinite(value):
            return LiteralRecipe(f"float({str(value)!r})")
        if value is None or type(value) in (bool, int, float, str, bytes):
            return LiteralRecipe(ascii(value))
        if type(value) is tuple:
            template = "(" + " ".join(["{},"] * len(value)) + ")"
            return LiteralRecipe(template, tuple(map(self.of, value)))
        return None

    def _argument(self, value: object) -> Recipe:
        """A list or a dict that is passed in is made anew. One that a function keeps may be shared."""
        if type(value) is list and not self._directory.name_of(value):
            template = "[" + ", ".join(["{}"] * len(value)) + "]"
            return LiteralRecipe(template, tuple(map(self.of, value)))
        if type(value) is dict and not self._directory.name_of(value):
            if not value:
                return LiteralRecipe("{}")
            template = "{{" + ", ".join(["{}: {}"] * len(value)) + "}}"
            return LiteralRecipe(template, tuple(self.of(part) for pair in value.items() for part in pair))
        return self.of(value)

    def _assembled(self, value: Any) -> Recipe | None:
        """Find the recipe of an object that C code makes, where no call is seen."""
        cls = type(value)
        if cls in (staticmethod, classmethod):
            return CallRecipe(ImportableName("builtins", (cls.__name__,)), (self.of(value.__func__),))
        if cls is property:
            accessors = [value.fget, value.fset, value.fdel]
            while len(accessors) > 1 and not accessors[-1]:
                accessors.pop()
            return CallRecipe(ImportableName("builtins", ("property",)), tuple(map(self.of, accessors)))
        if cls in (functools.partial, functools.partialmethod):
            arguments = (self.of(value.func), *map(self._argument, value.args))
            keywords = {name: self._argument(item) for name, item in value.keywords.items()}
            return CallRecipe(ImportableName("functools", (cls.__name__,)), arguments, keywords)
        if cls is functools.cached_property:
            return CallRecipe(ImportableName("functools", (cls.__name__,)), (self.of(value.func),))
        if isinstance(value, enum.Enum):
            return AttributeRecipe(self.of(cls), value.name)
        if inspect.ismethod(value) and getattr(value.__self__, value.__name__, None) == value:
            return AttributeRecipe(self.of(value.__self__), value.__name__)
        return None

    def _holds_original(self, value: object) -> bool:
        held = list(getattr(value, "__dict__", {}).values())
        if type(value) is FunctionType:
            held += closure_of(value)
        return any(is_among(item, self._originals) for item in held)

    def _from_calls(self, value: object) -> Iterator[Recipe]:
        """Yield the calls that made a value, innermost first, but none that passed it on or patched."""
        for call in self._calls.get(id(value), ()):
            given = [call.arguments[name] for name in _parameters(call.code)]
            if call.initialises:
                del given[:1]
            elif not given:
                continue
            if not any(argument is value or id(argument) in self._owners for argument in given):
                with contextlib.suppress(Inexpressible):
                    yield self._call(call)

    def _call(self, call: FactoryCall) -> Recipe:
        name = call.code.co_name
        first = call.first_argument
        if name == "__new__":
            return self._passing(self.of(first), self._function(call), call, is_method=True)
        method = inspect.getattr_static(type(first), name, None)
        if type(method) is FunctionType and method.__code__ is call.code:
            return self._passing(self._bound_method(call), method, call, is_method=True)
        if call.initialises:
            raise Inexpressible("it is the initialiser of a base class")
        function = self._function(call)
        callee = self._directory.name_of(function) or self._made_by_a_call(function)
        return self._passing(callee, function, call, is_method=False)

    def _bound_method(self, call: FactoryCall) -> Recipe:
        if call.initialises:
            return self.of(type(call.first_argument))
        if call.code.co_name == "__call__":
            return self.of(call.first_argument)
        return AttributeRecipe(self.of(call.first_argument), call.code.co_name)

    def _made_by_a_call(self, function: FunctionType) -> Recipe:
        """As the decorator that `scaled(2)` returns. A copy of the caller would be no better than a copy."""
        for recipe in self._from_calls(function):
            return recipe
        raise Inexpressible("its factory has no name")

    def _function(self, call: FactoryCall) -> FunctionType:
        """Find the function that a frame belonged to: frames know only their code."""
        candidates = list(call.globals.values())
        for value in call.globals.values():
            if issubclass(type(value), type):
                members = vars(value).values()
                candidates += [member.__func__ for member in members if type(member) is staticmethod]
        candidates += [calls[0].result for calls in self._calls.values()]
        for function in candidates:
            if type(function) is FunctionType and function.__code__ is call.code:
                cells = zip(call.code.co_freevars, function.__closure__ or (), strict=True)
                if all(_contents(cell) is call.arguments.get(name) for name, cell in cells):
                    return function
        raise Inexpressible("its factory has no name")

    def _passing(
        self, callee: Recipe, function: FunctionType, call: FactoryCall, *, is_method: bool
    ) -> Recipe:
        """Write a call with the arguments that it was given, less those that are the defaults."""
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())
        if is_method:
            del parameters[:1]
        has_more = any(
            parameter.kind is parameter.VAR_POSITIONAL and call.arguments[parameter.name]
            for parameter in parameters
        )
        arguments: list[Recipe] = []
        keywords: dict[str, Recipe] = {}
        for place, parameter in enumerate(parameters):
            value = call.arguments[parameter.name]
            required = parameter.default is parameter.empty or parameter.kind is parameter.POSITIONAL_ONLY
            by_position = has_more or required or (place == 0 and value is not parameter.default)
            if parameter.kind is parameter.VAR_POSITIONAL:
                arguments += map(self._argument, value)
            elif parameter.kind is parameter.VAR_KEYWORD:
                keywords |= {name: self._argument(item) for name, item in value.items()}
            elif by_position and parameter.kind is not parameter.KEYWORD_ONLY:
                arguments.append(self._argument(value))
            elif value is not parameter.default:
                keywords[parameter.name] = self._argument(value)
        return CallRecipe(callee, tuple(arguments), keywords)

    def _copied(self, function: FunctionType) -> Recipe:
        copy = copy_of(function)
        home = function.__globals__["__name__"]
        arguments = {name: self.of(value) for name, value in copy.arguments.items()}
        if copy.home:
            arguments[copy.home] = ImportableName(home)
        code = function.__code__
        origin = f"{home}, line {code.co_firstlineno}"
        factory = FactoryRecipe(code.co_name, origin, tuple(arguments), copy.body)
        made = CallRecipe(factory, tuple(arguments.values()))
        if "__wrapped__" not in vars(function):
            return made
        wrapped = self.of(vars(function)["__wrapped__"])
        return CallRecipe(ImportableName("functools", ("update_wrapper",)), (made, wrapped))


def _from_stub(name: str) -> Recipe:
    """Reach a part of an absent package by attributes, since a record needs source for its patch."""
    if "(" in name:
        raise Inexpressible(f"it needs the result of {name}, which is a stub here")
    module = name
    attributes: list[str] = []
    while "." in module and module not in sys.modules:
        module, _, last = module.rpartition(".")
        attributes.insert(0, last)
    recipe: Recipe = ImportableName(module)
    for attribute in attributes:
        recipe = AttributeRecipe(recipe, attribute)
    return recipe


def _parameters(code: CodeType) -> list[str]:
    found = inspect.getargs(code)
    return [*found.args, *filter(None, [found.varargs, found.varkw])]


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
