"""Look into modules, classes, tables and objects without running any of their code."""

from __future__ import annotations

import argparse
import collections
import contextlib
import enum
import functools
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...formats.bindings import CODE_KINDS
from ..monkey.members import MISSING
from ..stubs import stub_name

# This module asks `issubclass(type(x), ...)`, since `isinstance` would ask a proxy for its class.

SCALARS: frozenset[type] = frozenset((str, bytes, int, float, complex, bool, type(None), type(...), range))
_SEQUENCES = (list, tuple, collections.deque)
_SETS = (set, frozenset)
_BUILTINS = (
    types.BuiltinFunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
    types.MethodWrapperType,
)
_ADAPTERS: dict[type, tuple[str, ...]] = {
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
    types.MethodType: ("__func__", "__self__"),
}
_OPEN_OBJECTS = (argparse.Namespace, types.SimpleNamespace, collections.UserDict, collections.ChainMap)


class Contents(NamedTuple):
    """A copy of what one object holds."""

    attributes: dict[Any, object]
    entries: dict[Any, object]
    """A list's are by index, and each member of a set is its own key."""


def kind_of(value: object) -> str:
    """Give the `kind` of a `LiveValue`."""
    kind = _kind_of_instances(type(value))
    if kind in ("class", "module") and stub_name(value):
        return "stub"
    return kind


def _kind_of_instances(cls: type) -> str:
    # By `id`, since a metaclass may compare and hash as it likes. The class is kept, so its `id` stays.
    if id(cls) not in _kinds:
        _kinds[id(cls)] = _classify(cls), cls
    return _kinds[id(cls)][0]


_kinds: dict[int, tuple[str, type]] = {}


def _classify(cls: type) -> str:
    bases: dict[str, tuple[type, ...]] = {
        "function": (types.FunctionType,),
        "class": (type,),
        "module": (types.ModuleType,),
        "builtin": _BUILTINS,
        "adapter": tuple(_ADAPTERS),
        "data": (*SCALARS, enum.Enum),
        "table": (dict, types.MappingProxyType, *_SEQUENCES, *_SETS),
    }
    for kind, classes in bases.items():
        if issubclass(cls, classes):
            return kind
    is_callable = any("__call__" in vars(base) or "__get__" in vars(base) for base in cls.__mro__)
    has_state = bool(cls.__dictoffset__) or any("__slots__" in vars(base) for base in cls.__mro__)
    module = module_of(cls)
    # Annotations and operators are names for things, whatever they keep inside.
    if not has_state or module in ("typing", "typing_extensions", "torch._ops") or _is_array(cls):
        return "data"
    if is_callable:
        return "callable"
    if is_standard(module) and not issubclass(cls, _OPEN_OBJECTS):
        return "data"
    return "object"


def _is_array(cls: type) -> bool:
    return any("__array__" in vars(base) for base in cls.__mro__)


def is_code(value: object) -> bool:
    """Say whether a value is a function, a class, or something that is called in the place of one."""
    return kind_of(value) in CODE_KINDS


def is_standard(module: str) -> bool:
    """Say whether a module is in the standard library."""
    return package_of(module) in sys.stdlib_module_names


def is_probe(module: str) -> bool:
    """Say whether a module is part of the process that looks, and not of what it looks at."""
    return package_of(module) in (package_of(__name__), "__main__", "__mp_main__")


def package_of(module: str) -> str:
    """Give the top-level package of a dotted name."""
    return module.partition(".")[0]


def module_of(value: Any) -> str:
    """Name the module that holds a function's or a class's code, whatever `functools.wraps` has set."""
    if type(value) is types.FunctionType:
        return str(value.__globals__.get("__name__") or value.__module__)
    if not issubclass(type(value), type):
        value = type(value)
    return str(vars(type)["__module__"].__get__(value))


def name_of(value: Any) -> str:
    """Give the dotted name of a function or a class, by where its code was written."""
    if type(value) is types.FunctionType:
        code = value.__code__
        return f"{module_of(value)}.{getattr(code, 'co_qualname', code.co_name)}"
    return f"{module_of(value)}.{vars(type)['__qualname__'].__get__(value)}"


def contents(holder: Any) -> Contents:
    """Copy the attributes and the entries of a module, a class, a table or an object."""
    cls = type(holder)
    if cls is dict:
        return Contents({}, holder.copy())
    if issubclass(cls, type):
        return Contents(dict(vars(type)["__dict__"].__get__(holder)), {})
    entries: dict[Any, object] = {}
    if issubclass(cls, dict):
        entries = dict(dict.items(holder))
    elif cls is types.MappingProxyType:
        entries = dict(holder.items())
    for base in (*_SEQUENCES, *_SETS):
        if issubclass(cls, base):
            items = list(base.__iter__(holder))
            entries = dict(zip(items if base in _SETS else range(len(items)), items, strict=True))
    return Contents(_attributes(holder), entries)


def _attributes(holder: object) -> dict[str, object]:
    found: dict[str, object] = {}
    for base in type(holder).__mro__:
        if "__slots__" not in vars(base):
            continue
        for name, member in vars(base).items():
            if type(member) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    found[name] = member.__get__(holder)
    with contextlib.suppress(AttributeError):
        state = object.__getattribute__(holder, "__dict__")
        if issubclass(type(state), dict):
            found.update(dict.items(state))
    return found


def bases_of(cls: object) -> tuple[type, ...]:
    """Give a class's bases, whatever its metaclass would answer."""
    bases: tuple[type, ...] = vars(type)["__bases__"].__get__(cls)
    return bases


def member(cls: Any, name: object, *, skipped: int = 0) -> object:
    """Give a member as the first class in the resolution order holds it, after `skipped` of them."""
    for base in vars(type)["__mro__"].__get__(cls)[skipped:]:
        if name in vars(base):
            return vars(base)[name]
    return MISSING


def is_binding(name: object, value: object) -> bool:
    """Say whether an attribute counts. Python's own, such as `__annotations__`, do only as methods."""
    if not isinstance(name, str):
        return False
    if name.startswith("__") and name.endswith("__"):
        return kind_of(value) in ("function", "adapter", "callable", "builtin") and name != "__loader__"
    return True


def captured(value: Any) -> dict[str, object]:
    """Give what a function or an adapter was made from, by step."""
    if type(value) is not types.FunctionType:
        names = next(names for cls, names in _ADAPTERS.items() if issubclass(type(value), cls))
        return {f".{name}": getattr(value, name) for name in names}
    code = value.__code__
    parts: dict[str, object] = {}
    for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            parts[f"({name})"] = cell.cell_contents
    positional = code.co_varnames[: code.co_argcount]
    defaults = zip(reversed(positional), reversed(value.__defaults__ or ()), strict=False)
    for name, default in (*defaults, *(value.__kwdefaults__ or {}).items()):
        parts[f"({name}=)"] = default
    return parts


def layers(value: object, depth: int = 8) -> Iterator[object]:
    """Yield a piece of code, and all the code that it wraps or was made from."""
    kind = kind_of(value)
    if depth < 0 or (kind not in CODE_KINDS and type(value) is not tuple):
        return
    inner: Mapping[Any, object] = {}
    if kind in ("function", "adapter"):
        inner = {step: part for step, part in captured(value).items() if step != "(__class__)"}
    elif kind == "callable":
        inner = contents(value).attributes
    elif kind == "table":
        inner = contents(value).entries
    if kind != "table":
        yield value
    for part in inner.values():
        if part is not value:
            # Few closures hold several functions, and those that do may refer to each other.
            yield from layers(part, depth - (1 if len(inner) < 4 else 3))


def text_of(value: Any) -> str:
    """Write data so that equal values of two processes read the same."""
    if type(value) in SCALARS:
        # Python refuses to write a very large number in decimal.
        return hex(value) if type(value) is int and value.bit_length() > 999 else repr(value)
    text = ""
    # Somebody's `__repr__` runs here, and a tensor may have no values to show.
    with contextlib.suppress(Exception):
        if _is_array(type(value)):
            text = (
                f"{type(value).__name__}({value.dtype}, {value.reshape(-1)[:4096].tolist()}, {value.shape})"
            )
        else:
            text = repr(value)
    if not text or " 0x" in text:
        return f"<{name_of(type(value))}>"
    return text


def key_text(key: object) -> str:
    """Write a table's key: code by its name, and anything else as data."""
    kind = kind_of(key)
    if kind == "function" and "<locals>" in name_of(key):
        # The closures of one factory differ only in what they wrap.
        return " around ".join(name_of(layer) for layer in layers(key, 2) if kind_of(layer) == kind)
    if kind in ("function", "class"):
        return name_of(key)
    if type(key) is tuple:
        return f"({', '.join(map(key_text, key))}{',' if len(key) == 1 else ''})"
    if kind in ("object", "callable"):
        return f"<{name_of(type(key))}>"
    return text_of(key)
