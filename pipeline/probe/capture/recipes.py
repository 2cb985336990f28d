"""How to make a patch again: by its name, by calling its factory, or from a copy of its source."""

from __future__ import annotations

import contextlib
import enum
import functools
import inspect
import math
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .copying import copy_of
from .expressions import THE_ORIGINAL, Apply, Attribute, Display, Factory, Recipe, parts_of, uses_original
from .names import Directory, Inexpressible, Name
from .watch import Call, Watch

_DEEPEST = 40


class Recipes:
    """For one target."""

    def __init__(self, watch: Watch, directory: Directory, originals: list[Any], owners: set[int]) -> None:
        """`owners` holds the `id` of each module and class that was patched."""
        self.watch, self.directory, self.originals, self.owners = watch, directory, originals, owners
        self._making: list[int] = []

    def of(self, value: Any) -> Recipe:
        if any(value is each for each in self.originals):
            return THE_ORIGINAL
        if id(value) in self._making or len(self._making) > _DEEPEST:
            raise Inexpressible("it refers to itself")
        if (literal := self._literal(value)) is not None:
            return literal
        self._making.append(id(value))
        try:
            return self._built(value)
        finally:
            self._making.pop()

    def _built(self, value: Any) -> Recipe:
        made = [] if isinstance(value, ModuleType) else list(self._from_calls(value))
        # A wrapper may have a name, but baked source must wrap the original that it has.
        if wrappers := [each for each in made if uses_original(each)]:
            return min(wrappers, key=lambda recipe: sum(1 for _ in parts_of(recipe)))
        if name := self.directory.name_of(value):
            return name
        if (assembled := self._assembled(value)) is not None:
            return assembled
        if made and not self._holds_original(value):
            return made[0]
        if type(value) is FunctionType:
            return self._copied(value)
        what = (
            f"the class {value.__qualname__}"
            if isinstance(value, type)
            else f"a {type(value).__name__} object"
        )
        raise Inexpressible(f"it needs {what}, which has no name at module level")

    def _literal(self, value: Any) -> Recipe | None:
        if (
            value is None
            or type(value) in (bool, int, str, bytes)
            or (type(value) is float and math.isfinite(value))
        ):
            return Display(ascii(value))
        if type(value) is float:
            return Display(f"float({str(value)!r})")
        if type(value) is tuple:
            return Display(f"({'{}, ' * len(value)})".replace(", )", ",)"), tuple(map(self.of, value)))
        return None

    def _argument(self, value: Any) -> Recipe:
        """A list or a dict that is passed in is made anew. One that a function keeps may be shared."""
        if type(value) is list and not self.directory.name_of(value):
            return Display(f"[{', '.join(['{}'] * len(value))}]", tuple(map(self.of, value)))
        if type(value) is dict and not self.directory.name_of(value):
            pairs = tuple(self.of(each) for pair in value.items() for each in pair)
            return Display("{{" + ", ".join(["{}: {}"] * len(value)) + "}}" if value else "{}", pairs)
        return self.of(value)

    def _assembled(self, value: Any) -> Recipe | None:
        """Objects that C code makes, where no call is seen."""
        cls = type(value)
        if cls in (staticmethod, classmethod):
            return Apply(Name("builtins", (cls.__name__,)), (self.of(value.__func__),))
        if cls is property:
            parts = [value.fget, value.fset, value.fdel]
            parts = parts[: max(i for i, part in enumerate(parts) if part or not i) + 1]
            return Apply(Name("builtins", ("property",)), tuple(map(self.of, parts)))
        if cls in (functools.partial, functools.partialmethod):
            arguments = (self.of(value.func), *map(self._argument, value.args))
            keywords = {name: self._argument(each) for name, each in value.keywords.items()}
            return Apply(Name("functools", (cls.__name__,)), arguments, keywords)
        if cls is functools.cached_property:
            return Apply(Name("functools", (cls.__name__,)), (self.of(value.func),))
        if isinstance(value, enum.Enum):
            return Attribute(self.of(cls), value.name)
        if inspect.ismethod(value) and getattr(value.__self__, value.__name__, None) == value:
            return Attribute(self.of(value.__self__), value.__name__)
        return None

    def _holds_original(self, value: Any) -> bool:
        cells = value.__closure__ or () if type(value) is FunctionType else ()
        held = [
            *(cell.cell_contents for cell in cells if _is_set(cell)),
            *getattr(value, "__dict__", {}).values(),
        ]
        return any(each is original for each in held for original in self.originals)

    def _from_calls(self, value: Any) -> Iterator[Recipe]:
        """The calls that made a value, innermost first, but none that passed it on or did the patching."""
        for call in self.watch.calls.get(id(value), ()):
            initialises = call.code.co_name == "__init__"
            given = [call.arguments[name] for name in _parameters(call.code)[initialises:]]
            if (given or initialises) and not any(each is value or id(each) in self.owners for each in given):
                with contextlib.suppress(Inexpressible):
                    yield self._call(call, initialises)

    def _call(self, call: Call, initialises: bool) -> Recipe:
        code = call.code
        first = call.arguments[code.co_varnames[0]] if code.co_argcount else None
        method = inspect.getattr_static(type(first), code.co_name, None)
        if code.co_name == "__new__":
            return self._passing(self.of(first), self._function(call), call, skip=True)
        if type(method) is FunctionType and method.__code__ is code:
            function = method
            if initialises:
                callee = self.of(type(first))
            else:
                callee = (
                    self.of(first) if code.co_name == "__call__" else Attribute(self.of(first), code.co_name)
                )
        elif initialises:
            raise Inexpressible("it is the initialiser of a base class")
        else:
            function = self._function(call)
            callee = self.directory.name_of(function) or self._made_by_a_call(function)
        return self._passing(callee, function, call, skip=function is method)

    def _made_by_a_call(self, function: FunctionType) -> Recipe:
        """As the decorator that `scaled(2)` returns. A copy of the caller would be no better than a copy."""
        for recipe in self._from_calls(function):
            return recipe
        raise Inexpressible("its factory has no name")

    def _function(self, call: Call) -> FunctionType:
        """The function that a frame belonged to: frames know only their code."""
        classes = (each for each in call.globals.values() if issubclass(type(each), type))
        members = (
            getattr(each, "__func__", None)
            for cls in classes
            for each in vars(cls).values()
            if type(each) is staticmethod
        )
        results = (calls[0].result for calls in self.watch.calls.values())
        for each in (*call.globals.values(), *members, *results):
            if type(each) is FunctionType and each.__code__ is call.code:
                cells = zip(call.code.co_freevars, each.__closure__ or (), strict=True)
                if all(
                    _is_set(cell) and cell.cell_contents is call.arguments.get(name) for name, cell in cells
                ):
                    return each
        raise Inexpressible("its factory has no name")

    def _passing(self, callee: Recipe, function: FunctionType, call: Call, *, skip: bool) -> Recipe:
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())[skip:]
        more = any(each.kind is each.VAR_POSITIONAL and call.arguments[each.name] for each in parameters)
        arguments: list[Recipe] = []
        keywords: dict[str, Recipe] = {}
        for each in parameters:
            value = call.arguments[each.name]
            if each.kind is each.VAR_POSITIONAL:
                arguments += map(self._argument, value)
            elif each.kind is each.VAR_KEYWORD:
                keywords |= {name: self._argument(item) for name, item in value.items()}
            elif each.kind is not each.KEYWORD_ONLY and (more or _goes_by_position(each, parameters, value)):
                arguments.append(self._argument(value))
            elif value is not each.default:
                keywords[each.name] = self._argument(value)
        return Apply(callee, tuple(arguments), keywords)

    def _copied(self, function: FunctionType) -> Recipe:
        copy, home = copy_of(function), function.__globals__["__name__"]
        arguments = {name: self.of(value) for name, value in copy.arguments.items()}
        if copy.home:
            arguments[copy.home] = Name(home)
        code = function.__code__
        factory = Factory(code.co_name, f"{home}, line {code.co_firstlineno}", tuple(arguments), copy.body)
        made = Apply(factory, tuple(arguments.values()))
        if "__wrapped__" in vars(function):
            return Apply(
                Name("functools", ("update_wrapper",)), (made, self.of(vars(function)["__wrapped__"]))
            )
        return made


def _parameters(code: CodeType) -> tuple[str, ...]:
    starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def _goes_by_position(parameter: inspect.Parameter, all_: list[inspect.Parameter], value: Any) -> bool:
    required = parameter.default is parameter.empty or parameter.kind is parameter.POSITIONAL_ONLY
    return required or (parameter is all_[0] and value is not parameter.default)


def _is_set(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018 - reading is the only way to ask
    except ValueError:
        return False
    return True
