"""What Inductor does with an operator or a node, decided as it decides, with no C++ compiler."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from ...formats.compile_jobs import Classification, ClassifiedName, ClassifyRequest
from ...formats.op_registry import InductorStatus
from ..failures import private_api
from ..lookup import load
from ..operators import (
    arguments_of,
    dispatcher_overloads,
    is_composite,
    is_higher_order,
    is_mutating,
    name_of,
    schema_text,
)
from . import options

if TYPE_CHECKING:
    from ..operators import TorchOperator

    _Decompositions = Mapping[TorchOperator, Callable[..., object]]

PRELOAD = ("torch._inductor.lowering",)

FEATURE = "Classifying operators for Inductor"

_TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")


class Treatment(NamedTuple):
    """What Inductor does with an operator, and why."""

    status: InductorStatus
    reason: str


def classify(request: ClassifyRequest) -> Classification:
    """Classify operators by name. This is the job for a variant with no model."""
    options.isolate(request.options)
    for name in request.imports:
        load(name, "variant.imports")
    options.configure(request.options)
    return Classification(names=classify_names(request.operators))


def classify_names(names: Mapping[str, bool]) -> dict[str, ClassifiedName]:
    """Judge operators by name alone. A name that maps to true stands for all its overloads."""
    table = decomposition_table()
    found = {}
    for name, every_overload in names.items():
        namespace, _, rest = name.partition("::")
        operators = dispatcher_overloads(namespace, rest.partition(".")[0])
        if not every_overload:
            operators = [operator for operator in operators if name_of(operator) == name]
        if not operators:
            found[name] = ClassifiedName(status=InductorStatus.UNKNOWN, reason="not_loaded")
        for operator in operators:
            status, reason = _by_name(operator, table)
            found[name_of(operator)] = ClassifiedName(
                status=status, reason=reason, schema=schema_text(operator)
            )
    return found


def decomposition_table() -> _Decompositions:
    """Give the rules by which Inductor rewrites operators before it lowers them."""
    return dict(private_api("torch._inductor.decomposition:select_decomp_table", FEATURE)())


def node_treatment(node: torch.fx.Node, operator: TorchOperator) -> Treatment:
    """Judge a node of a graph that has been decomposed already."""
    is_builtin = getattr(operator, "namespace", "") in ("aten", "prim", "prims")
    if is_builtin and _from_lowering("fallback_node_due_to_unsupported_type")(node):
        return Treatment(InductorStatus.FALLBACK, "tensor_type")
    return _after_decomposition(operator)


def _from_lowering(name: str) -> Any:
    return private_api(f"torch._inductor.lowering:{name}", FEATURE)


def _after_decomposition(operator: TorchOperator) -> Treatment:
    if lowering := _from_lowering("lowerings").get(operator):
        # Being in `fallbacks` is no test: many lowerings fall back for some arguments only.
        if getattr(lowering, "_is_fallback_handler", False):
            return Treatment(InductorStatus.FALLBACK, "registered")
        return Treatment(InductorStatus.LOWERED, "lowering")
    if name_of(operator).partition(".")[0] in _from_lowering("FALLBACK_ALLOW_LIST"):
        return Treatment(InductorStatus.FALLBACK, "allow_list")
    if private_api("torch._decomp:get_decompositions", FEATURE)([operator]):
        return Treatment(InductorStatus.MISSING_WITH_DECOMPOSITION, "no_lowering")
    return Treatment(InductorStatus.MISSING_WITHOUT_DECOMPOSITION, "no_lowering")


def _by_name(operator: TorchOperator, table: _Decompositions) -> Treatment:
    if is_higher_order(operator):
        return _after_decomposition(operator)
    if is_composite(operator):
        return Treatment(InductorStatus.DECOMPOSED, "composite")
    has_lowering = operator in _from_lowering("lowerings")
    if not has_lowering:
        functional = _functional_form(operator)
        if functional is not None:
            return Treatment(_by_name(functional, table).status, "functionalized")
    if operator in table and not (has_lowering and _may_decline(table[operator])):
        return Treatment(InductorStatus.DECOMPOSED, "table")
    return _after_decomposition(operator)


def _may_decline(rule: Callable[..., object]) -> bool:
    """Say whether a rule takes only special cases, as Inductor's rules for `add` and `mm` do."""
    code = getattr(inspect.unwrap(rule), "__code__", None)
    return code is not None and "NotImplemented" in code.co_names


def _functional_form(operator: TorchOperator) -> TorchOperator | None:
    """Find what functionalization makes of an in-place or `out=` operator of ATen."""
    namespace, _, rest = name_of(operator).partition("::")
    if namespace != "aten" or not is_mutating(operator):
        return None
    base = rest.partition(".")[0]
    if not base.endswith("__"):
        base = base.removesuffix("_")
    for name in (base, f"{base}_functional"):
        for candidate in dispatcher_overloads("aten", name):
            if not is_mutating(candidate) and _input_types(candidate) == _input_types(operator):
                return candidate
    return None


def _input_types(operator: TorchOperator) -> list[str]:
    return [
        str(argument.type)
        for argument in arguments_of(operator)
        if not argument.is_out and argument.name not in _TENSOR_OPTIONS
    ]
