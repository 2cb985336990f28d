"""Go between an operator's name and torch's object for it. Torch keeps the types of those objects private."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch

from .failures import private_api

if TYPE_CHECKING:
    from torch._ops import HigherOrderOperator, OpOverload

    TorchOperator = OpOverload[..., Any] | HigherOrderOperator

FEATURE = "The list of operators"


def find_operator(name: str) -> TorchOperator | None:
    """Find the overload or higher-order operator with a name such as `aten::add.Tensor`."""
    namespace, _, rest = name.partition("::")
    if namespace == "higher_order":
        return higher_order_operators().get(rest)
    base, _, overload = rest.partition(".")
    packet = getattr(getattr(torch.ops, namespace), base, None)
    found: TorchOperator | None = getattr(packet, overload or "default", None)
    return found if _is_a("OpOverload", found) else None


def name_of(operator: TorchOperator) -> str:
    """Give the name by which `find_operator` finds an operator."""
    name: str = operator.name()  # type: ignore[no-untyped-call]
    return name if "::" in name else f"higher_order::{name}"


def schema_of(operator: object) -> torch.FunctionSchema | None:
    """Give an overload's schema. A higher-order operator has none."""
    return getattr(operator, "_schema", None)


def schema_text(operator: object) -> str:
    """Give an overload's schema as torch prints it, or nothing if it has none."""
    return str(schema_of(operator) or "")


def arguments_of(operator: object) -> list[torch.Argument]:
    """List the arguments that an operator's schema declares."""
    schema = schema_of(operator)
    return [] if schema is None else schema.arguments


def is_operator(value: object) -> bool:
    """Say whether a value is an overload or a higher-order operator."""
    return _is_a("OpOverload", value) or is_higher_order(value)


def is_higher_order(value: object) -> bool:
    """Say whether a value is an operator that takes functions, such as `cond`."""
    return _is_a("HigherOrderOperator", value)


def is_mutating(operator: TorchOperator) -> bool:
    """Say whether an operator writes to one of its arguments."""
    schema = schema_of(operator)
    return schema is not None and schema.is_mutable


def is_composite(overload: Any) -> bool:
    """Say whether torch defines an overload by other operators, and so has no kernel to call for it."""
    return bool(overload._can_decompose())


def higher_order_operators() -> Mapping[str, HigherOrderOperator]:
    """Give the higher-order operators by their bare names."""
    importlib.import_module("torch._higher_order_ops")
    operators: Mapping[str, HigherOrderOperator] = private_api("torch._ops:_higher_order_ops", FEATURE)
    return operators


def dispatcher_overloads(namespace: str, base: str) -> list[TorchOperator]:
    """List the overloads that the dispatcher has. The others are TorchScript's, which no tensor reaches."""
    packet: Any = getattr(getattr(torch.ops, namespace), base, None)
    if is_operator(packet):
        return [packet]
    if not _is_a("OpOverloadPacket", packet):
        return []
    has_kernel = private_api("torch._C:_dispatch_has_kernel", FEATURE)
    overloads = [getattr(packet, name) for name in packet.overloads()]
    return [overload for overload in overloads if has_kernel(overload.name())]


def _is_a(class_name: str, value: object) -> bool:
    return isinstance(value, private_api(f"torch._ops:{class_name}", FEATURE))
