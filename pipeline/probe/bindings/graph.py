"""Turn live objects into `LiveValue`s."""

from __future__ import annotations

import builtins
import dis
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...formats.bindings import ABSENT, FunctionCode, LiveValue
from ..monkey.members import MISSING
from ..nested_code import codes_in
from ..stubs import stub_name
from . import slots
from .ledger import DEPTH, SlotChange
from .routes import UnresolvedRoute

PATCH_DEPTH = 2 * DEPTH
"""How many tables and objects deep a patch is searched."""

_MEANINGFUL_FLAGS = (
    inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
    | inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
    | inspect.CO_ASYNC_GENERATOR
)


class ValueGraph:
    """The description of a process, as it grows. What has been described stays as it was then."""

    def __init__(self, resolve: Callable[[object], object]) -> None:
        """`resolve` gives the real object for a proxy of baked source."""
        self.values: list[LiveValue] = []
        self.modules: dict[str, int] = {}
        self._resolve = resolve
        self._objects: list[Any] = []
        self._numbers: dict[object, int] = {}
        self._depths: list[int] = []
        self._interpreter_tables: set[int] = set()
        """The `id` of each cache of the standard library, which a library's table may lead to."""
        self._kept: list[object] = []
        """Whatever has been given a number by its `id`."""

    def add_modules(self, modules: dict[str, object]) -> None:
        """Describe the globals of some modules, and the members of the classes that they hold."""
        standard = (module for name, module in list(sys.modules.items()) if slots.is_standard(name))
        held = (value for module in standard for value in slots.contents(module).attributes.values())
        self._interpreter_tables = {id(value) for value in held if slots.kind_of(value) == "table"}
        self.modules |= {name: self.number(module) for name, module in modules.items()}
        for name in modules:
            depth = 0 if slots.is_standard(name) else DEPTH
            for number in self._parts(self.modules[name]).values():
                self._explore(number, depth, with_members=True)

    def add_patch(self, value: object) -> int:
        """Describe a value that is patched or is a patch, more deeply than the rest, and give its number."""
        number = self.number(value)
        self._explore(number, PATCH_DEPTH, with_members=False)
        return number

    def add_change(self, change: SlotChange, *, is_registration: bool) -> None:
        """Note on the holder of a changed attribute or entry what it was before."""
        holder = self.values[self.number(change.holder)]
        step = self.step(change.key, is_entry=change.is_entry)
        if is_registration:
            holder.registered = [*(holder.registered or ()), step]
            return
        holder.before = holder.before or {}
        holder.before[step] = self.add_patch(change.old)
        self.add_patch(change.new)
        if change.old is MISSING and holder.kind == "class":
            holder.inherited = holder.inherited or {}
            holder.inherited[step] = self.add_patch(slots.member(change.holder, change.key, skipped=1))

    def add_globals(self, follows: Callable[[FunctionType], bool]) -> None:
        """Describe what functions read by name: those in patches, and those for which `follows` holds."""
        for number, function in list(enumerate(self._objects)):
            code = self.values[number].code
            if code is None or code.reads is not None or self._depths[number] < 0:
                continue
            if self._depths[number] > DEPTH or follows(function):
                self._add_globals(function, code)

    def step(self, key: object, *, is_entry: bool) -> str:
        """Spell the step to an attribute or an entry."""
        if is_entry:
            return f"[{slots.key_text(self._resolve(key))}]"
        return f".{key}"

    def number(self, value: object) -> int:
        """Give a value's place in the description, without looking into it."""
        if type(value) in slots.SCALARS:
            identity: object = slots.text_of(value)
        else:
            self._kept.append(value)
            value = self._resolve(value)
            identity = id(value)
        if value is MISSING:
            return ABSENT
        if identity not in self._numbers:
            self._numbers[identity] = len(self.values)
            self.values.append(_outline(value))
            self._objects.append(value)
            self._depths.append(-1)
        return self._numbers[identity]

    def _explore(self, start: int, depth: int, *, with_members: bool) -> None:
        pending = [(start, depth)]
        while pending:
            number, depth = pending.pop()
            if number == ABSENT or id(self._objects[number]) in self._interpreter_tables:
                continue
            value = self.values[number]
            if value.kind == "class":
                if not (with_members and number == start) and not self._has_own_members(number):
                    continue
                depth = min(depth, DEPTH) if "<locals>" not in value.label else depth
            elif value.kind in ("table", "object", "callable"):
                depth -= 1
            elif value.kind not in ("function", "adapter", "builtin"):
                continue
            if depth > self._depths[number]:
                self._depths[number] = depth
                pending += [(part, depth) for part in self._parts(number).values()]

    def _has_own_members(self, number: int) -> bool:
        """Any other class is known by its name, since nothing in its module has changed."""
        return (
            "<locals>" in self.values[number].label or slots.module_of(self._objects[number]) in self.modules
        )

    def _parts(self, number: int) -> dict[str, int]:
        value = self.values[number]
        if value.parts is None:
            value.parts = {}
            for step, part in self._steps(self._objects[number], value.kind):
                while step in value.parts:
                    # Keys that read the same are told apart by their order.
                    step += "'"
                if (found := self.number(part)) != ABSENT:
                    value.parts[step] = found
        return value.parts

    def _steps(self, holder: Any, kind: str) -> Iterator[tuple[str, object]]:
        if kind == "function" and slots.is_probe(slots.module_of(holder)):
            return
        if kind in ("function", "adapter"):
            yield from slots.captured(holder).items()
        if kind == "builtin" and slots.kind_of(getattr(holder, "__self__", sys)) != "module":
            yield ".__self__", holder.__self__
        if kind in ("adapter", "builtin"):
            return
        if kind == "class":
            for place, base in enumerate(slots.bases_of(holder)):
                yield f".__bases__[{place}]", base
        if kind in ("object", "callable"):
            yield ".__class__", type(holder)
        attributes, entries = slots.contents(holder)
        # torch marks a wrapper with its own address, or that of what it wraps.
        addresses = {id(holder), *map(id, attributes.values())}
        for name, part in attributes.items():
            if slots.is_binding(name, part) and not (type(part) is int and part in addresses):
                yield f".{name}", part
        if issubclass(type(holder), set | frozenset):
            yield from self._members(list(entries))
            return
        for key, part in entries.items():
            step = self.step(key, is_entry=True)
            yield step, part
            if key is not part and slots.is_code(key):
                yield f".keys(){step}", key

    def _members(self, members: list[object]) -> Iterator[tuple[str, object]]:
        """A set has no order by which to pair the members that read the same, so those are only counted."""
        by_step: dict[str, list[object]] = {}
        for member in members:
            by_step.setdefault(self.step(member, is_entry=True), []).append(member)
        for step, alike in by_step.items():
            yield step, alike[0] if len(alike) == 1 else len(alike)

    def _add_globals(self, function: FunctionType, code: FunctionCode) -> None:
        names = sorted({name for inner in codes_in(function.__code__) for name in inner.co_names})
        code.names = names
        code.package = str(function.__globals__.get("__package__") or "")
        code.assigns = _assigned_globals(function.__code__)
        code.reads = {}
        for name in names:
            value = function.__globals__.get(name, vars(builtins).get(name, MISSING))
            if value is not MISSING:
                code.reads[name] = self._add_read(value)

    def _add_read(self, value: object) -> int:
        number = self.number(value)
        self._explore(number, 2, with_members=False)
        return number


def _assigned_globals(code: CodeType) -> list[str]:
    steps = (step for inner in codes_in(code) for step in _instructions(inner, "STORE_GLOBAL"))
    return sorted({step.argval for step in steps if step.opname == "STORE_GLOBAL"})


def _instructions(code: CodeType, wanted: str) -> Iterator[dis.Instruction]:
    """Disassemble code, which is slow, only if it has a certain instruction."""
    if dis.opmap[wanted] in code.co_code[::2]:
        yield from dis.get_instructions(code)


def _outline(value: Any) -> LiveValue:
    if type(value) is UnresolvedRoute:
        return LiveValue(kind="unresolved", label=value.reason)
    kind = slots.kind_of(value)
    code = None
    match kind:
        case "function":
            label = slots.name_of(value)
            own = value.__code__
            code = FunctionCode(
                digest=_digest(own),
                home=slots.module_of(value),
                file=own.co_filename,
                line=own.co_firstlineno,
                name=own.co_name,
                first_parameter=next(iter(own.co_varnames[: own.co_argcount]), None),
            )
        case "class":
            label = slots.name_of(value)
        case "stub":
            label = str(stub_name(value))
        case "module":
            label = str(slots.contents(value).attributes.get("__name__"))
        case "builtin":
            owner = getattr(value, "__self__", None)
            if type(owner) is not ModuleType:
                owner = getattr(value, "__module__", None) or ""
            # `__module__` can be assigned, and some libraries put the module itself there.
            label = f"{getattr(owner, '__name__', owner)}.{value.__qualname__}".lstrip(".")
        case "data":
            label = slots.text_of(value)
        case _:
            label = slots.name_of(type(value)).removeprefix("builtins.")
    return LiveValue(kind=kind, label=label, code=code)


@functools.cache
def _digest(code: CodeType) -> str:
    constants = [_digest(item) if isinstance(item, CodeType) else repr(item) for item in code.co_consts]
    signature = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    handlers = getattr(code, "co_exceptiontable", b"")
    whole = code.co_code, constants, signature, names, handlers, code.co_flags & _MEANINGFUL_FLAGS
    return hashlib.blake2b(ascii(whole).encode(), digest_size=10).hexdigest()
