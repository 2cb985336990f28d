"""The kernel calls and delegates of an ExecuTorch program."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..dtypes import EXECUTORCH, INEXACT
from ..kernel_keys import DEFAULT, dtype_key, make_key
from .flatbuffer import Bytes, DamagedModel, FlatBuffer, FlatTable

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
class PteProgram:
    """What a program needs of the runtime."""

    kernel_keys: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    delegates: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Argument:
    """One argument of a kernel call: its distinct tensors, or the dtype of a scalar."""

    tensors: tuple[_Tensor, ...] = ()
    scalar: str | None = None


def read_program(data: Bytes) -> PteProgram:
    """Read the kernel calls and the delegates of all of a program's methods."""
    if data[4:8] != b"ET12":
        raise DamagedModel(f"its format is {data[4:8].decode('latin-1')}, and only ET12 is known")
    buffer = FlatBuffer(data)
    program = PteProgram()
    root = buffer.root()
    _check_length(buffer, root)
    has_method = False
    for plan in root.tables(_PROGRAM_PLANS):
        has_method = True
        program.delegates.update(delegate.text(0) for delegate in plan.tables(_PLAN_DELEGATES))
        names = [operator_name(operator) for operator in plan.tables(_PLAN_OPERATORS)]
        for name, arguments in _calls(buffer, plan, names):
            program.kernel_keys[name].update(_keys(name, arguments))
        for name in names:
            program.kernel_keys.setdefault(name, {DEFAULT})
    if not has_method:
        raise DamagedModel("it has no method")
    if not all(re.fullmatch(r"[ -~]{1,200}", name) for name in program.delegates):
        raise DamagedModel("a delegate has no readable name")
    return program


def operator_name(operator: FlatTable) -> str:
    """Join the name and the overload in an operator's table. An overload may really be named `default`."""
    parts = (operator.text(0), operator.text(1))
    return ".".join(part for part in parts if part)


def _check_length(buffer: FlatBuffer, root: FlatTable) -> None:
    """Weights follow the tables, so a file that is cut short would otherwise read as whole."""
    if buffer.data[8:12] != b"eh00":
        return
    end, segments_start = buffer.read("<QQ", 16)
    for segment in root.tables(_PROGRAM_SEGMENTS):
        if size := segment.number(1, "Q"):
            end = max(end, segments_start + segment.number(0, "Q") + size)
    if end > len(buffer.data):
        raise DamagedModel("it is shorter than its header says")


def _calls(buffer: FlatBuffer, plan: FlatTable, names: list[str]) -> Iterator[tuple[str, list[_Argument]]]:
    values: dict[int, _Argument] = {}
    for chain in plan.tables(_PLAN_CHAINS):
        for instruction in chain.tables(_CHAIN_INSTRUCTIONS):
            if instruction.number(0, "B") != _KERNEL_CALL:
                continue
            call = instruction.table(1)
            operator, indices = call.number(0, "I"), call.numbers(1, "i")
            if operator >= len(names):
                raise DamagedModel("a call names an operator that is not listed")
            for index in set(indices).difference(values):
                values[index] = _argument(plan, index)
            arguments = [values[index] for index in indices]
            buffer.spend(sum(len(order) + 4 for argument in arguments for _, order in argument.tensors) // 8)
            yield names[operator], arguments


def _argument(plan: FlatTable, index: int) -> _Argument:
    value = plan.item(_PLAN_VALUES, index)
    kind = value.number(0, "B")
    if kind not in (_TENSOR, *_TENSOR_LISTS):
        return _Argument(scalar=_SCALAR_DTYPES.get(kind))
    members = [value]
    if kind in _TENSOR_LISTS:
        positions = value.table(1).numbers(0, "i")
        members = [plan.item(_PLAN_VALUES, position) for position in positions if position != -1]
    tensors = (_tensor(member.table(1)) for member in members if member.number(0, "B") == _TENSOR)
    return _Argument(tuple(dict.fromkeys(tensors)))


def _tensor(table: FlatTable) -> _Tensor:
    number = table.number(_TENSOR_DTYPE, "B")
    if number >= len(EXECUTORCH):
        raise DamagedModel(f"a tensor has the unknown dtype number {number}")
    return EXECUTORCH[number], table.numbers(_TENSOR_DIM_ORDER, "B")


def _keys(name: str, arguments: list[_Argument]) -> set[str]:
    """Make ExecuTorch's key for a call, and one more for each dtype that it needs but that key leaves out."""
    # That key has only the first tensor of a list, and no scalar.
    tensors = [argument.tensors[0] for argument in arguments if argument.tensors]
    if not tensors:
        return {DEFAULT}
    needed = {dtype for argument in arguments for dtype, _ in argument.tensors}
    if "Scalar" in name.partition(".")[2]:
        scalars = {argument.scalar for argument in arguments if argument.scalar}
        # Integers are compared with a fraction as floats.
        if "Double" in scalars and not needed & INEXACT:
            needed.add("Float")
        needed |= scalars
    left_out = needed.difference(dtype for dtype, _ in tensors)
    return {make_key(tensors), *map(dtype_key, left_out)}
