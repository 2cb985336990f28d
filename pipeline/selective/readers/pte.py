"""The kernel calls and delegates of an ExecuTorch program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..dtypes import EXECUTORCH, INEXACT
from ..kernel_keys import DEFAULT, dtype_key, make_key
from .flatbuffer import Buffer, Bytes, Damaged, Table

# Positions of fields and members of unions in ExecuTorch's program.fbs.
_PROGRAM_PLANS, _PROGRAM_SEGMENTS = 1, 4
_PLAN_VALUES, _PLAN_CHAINS, _PLAN_OPERATORS, _PLAN_DELEGATES = 2, 5, 6, 7
_CHAIN_INSTRUCTIONS = 2
_TENSOR_DTYPE, _TENSOR_DIM_ORDER = 0, 3
_KERNEL_CALL = 1
_TENSOR, _TENSOR_LISTS = 5, (10, 11)
_SCALAR_DTYPES = {2: "Long", 3: "Bool", 4: "Double"}

_Tensor = tuple[str, tuple[int, ...]]


@dataclass
class Program:
    kernel_keys: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    delegates: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Value:
    tensors: tuple[_Tensor, ...] = ()
    scalar: str | None = None


def read_program(data: Bytes) -> Program:
    """Over all of its methods."""
    buffer, program = Buffer(data), Program()
    root = buffer.root()
    _check_length(buffer, root)
    plans = 0
    for plan in root.tables(_PROGRAM_PLANS):
        plans += 1
        program.delegates.update(each.text(0) for each in plan.tables(_PLAN_DELEGATES))
        names = [operator_name(each) for each in plan.tables(_PLAN_OPERATORS)]
        for name, arguments in _calls(buffer, plan, names):
            program.kernel_keys[name].update(_keys(name, arguments))
        for name in names:
            program.kernel_keys.setdefault(name, {DEFAULT})
    if not plans:
        raise Damaged("it has no method")
    return program


def operator_name(operator: Table) -> str:
    return ".".join(filter(None, (operator.text(0), operator.text(1))))


def _check_length(buffer: Buffer, root: Table) -> None:
    """Weights follow the tables, so a file that is cut short would otherwise read as whole."""
    if buffer.data[8:12] != b"eh00":
        return
    size, base = buffer.read("<QQ", 16)
    ends = (
        base + each.number(0, "Q") + each.number(1, "Q")
        for each in root.tables(_PROGRAM_SEGMENTS)
        if each.number(1, "Q")
    )
    if max([size, *ends]) > len(buffer.data):
        raise Damaged("it is shorter than its header says")


def _calls(buffer: Buffer, plan: Table, names: list[str]) -> Iterator[tuple[str, list[_Value]]]:
    values: dict[int, _Value] = {}
    for chain in plan.tables(_PLAN_CHAINS):
        for instruction in chain.tables(_CHAIN_INSTRUCTIONS):
            if instruction.number(0, "B") != _KERNEL_CALL:
                continue
            call = instruction.table(1)
            operator, indices = call.number(0, "I"), call.numbers(1, "i")
            if operator >= len(names):
                raise Damaged("a call names an operator that is not listed")
            for index in set(indices).difference(values):
                values[index] = _value(plan, index)
            arguments = [values[index] for index in indices]
            buffer.spend(sum(len(order) + 4 for each in arguments for _, order in each.tensors) // 8)
            yield names[operator], arguments


def _value(plan: Table, index: int) -> _Value:
    value = plan.item(_PLAN_VALUES, index)
    kind = value.number(0, "B")
    if kind not in (_TENSOR, *_TENSOR_LISTS):
        return _Value(scalar=_SCALAR_DTYPES.get(kind))
    members = [value]
    if kind in _TENSOR_LISTS:
        members = [plan.item(_PLAN_VALUES, each) for each in value.table(1).numbers(0, "i") if each != -1]
    tensors = (_tensor(each.table(1)) for each in members if each.number(0, "B") == _TENSOR)
    return _Value(tuple(dict.fromkeys(tensors)))


def _tensor(table: Table) -> _Tensor:
    number = table.number(_TENSOR_DTYPE, "B")
    if number >= len(EXECUTORCH):
        raise Damaged(f"a tensor has the unknown dtype number {number}")
    return EXECUTORCH[number], table.numbers(_TENSOR_DIM_ORDER, "B")


def _keys(name: str, arguments: list[_Value]) -> set[str]:
    """ExecuTorch's key for a call, and one more for each dtype that it needs but that key leaves out."""
    # That key has only the first tensor of a list, and no scalar.
    tensors = [each.tensors[0] for each in arguments if each.tensors]
    needed = {dtype for each in arguments for dtype, _ in each.tensors}
    if "Scalar" in name.partition(".")[2]:
        scalars = {each.scalar for each in arguments if each.scalar}
        # Integers are compared with a fraction as floats.
        needed |= scalars | ({"Float"} if "Double" in scalars and not needed & INEXACT else set())
    if not tensors:
        return {DEFAULT}
    return {make_key(tensors), *map(dtype_key, needed.difference(dtype for dtype, _ in tensors))}
