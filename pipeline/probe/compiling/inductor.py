"""What Inductor does with an operator or a node, decided as it decides, with no C++ compiler."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from ..catalog import name_of
from ..failures import private_api
from ..lookup import load
from . import options

PRELOAD = ("torch._inductor.lowering",)

FEATURE = "Classifying operators for Inductor"

Verdict = tuple[str, str]
"""A status, and the reason for it."""


def classify(request: Mapping[str, Any]) -> dict[str, Any]:
    """The job for a variant with no model. Takes `operators`, `imports`, `scratch` and the options."""
    options.isolate(request["scratch"])
    for name in request["imports"]:
        load(name, "variant.imports")
    options.configure(request)
    return verdicts(request["operators"])


def verdicts(wanted: Mapping[str, bool]) -> dict[str, Any]:
    """Judge operators by name alone. A name that maps to true stands for all its overloads."""
    table = decomposition_table()
    found = {}
    for name, operator in _operators(wanted):
        status, reason = ("unknown", "not_loaded") if operator is None else _by_name(operator, table)
        found[name] = {"status": status, "reason": reason, "schema": schema_of(operator)}
    return found


def decomposition_table() -> dict[Any, Any]:
    return dict(private_api("torch._inductor.decomposition:select_decomp_table", FEATURE)())


def schema_of(operator: Any) -> str:
    return str(getattr(operator, "_schema", ""))


def is_operator(target: Any) -> bool:
    return isinstance(target, torch._ops.OpOverload | torch._ops.HigherOrderOperator)


def node_verdict(node: Any, operator: Any) -> Verdict:
    """For a node of a graph that has been decomposed already."""
    if getattr(operator, "namespace", "") in ("aten", "prim", "prims") and _lowering(
        "fallback_node_due_to_unsupported_type"
    )(node):
        return "fallback", "tensor_type"
    return _after_decomposition(operator)


def _lowering(name: str) -> Any:
    return private_api(f"torch._inductor.lowering:{name}", FEATURE)


def _after_decomposition(operator: Any) -> Verdict:
    if lowering := _lowering("lowerings").get(operator):
        # Being in `fallbacks` is no test: many lowerings fall back for some arguments only.
        is_fallback = getattr(lowering, "_is_fallback_handler", False)
        return ("fallback", "registered") if is_fallback else ("lowered", "lowering")
    if operator.name().partition(".")[0] in _lowering("FALLBACK_ALLOW_LIST"):
        return "fallback", "allow_list"
    if private_api("torch._decomp:get_decompositions", FEATURE)([operator]):
        return "missing_with_decomposition", "no_lowering"
    return "missing_without_decomposition", "no_lowering"


def _by_name(operator: Any, table: Mapping[Any, Any]) -> Verdict:
    if isinstance(operator, torch._ops.HigherOrderOperator):
        return _after_decomposition(operator)
    if operator._can_decompose():
        return "decomposed", "composite"
    if operator not in _lowering("lowerings") and (twin := _functional_twin(operator)) is not None:
        return _by_name(twin, table)[0], "functionalized"
    if operator in table and not (operator in _lowering("lowerings") and _may_decline(table[operator])):
        return "decomposed", "table"
    return _after_decomposition(operator)


def _may_decline(rule: Any) -> bool:
    """Inductor's rules for `add`, `mm` and others take a few special cases, and leave the rest alone."""
    code = getattr(inspect.unwrap(rule), "__code__", None)
    return code is not None and "NotImplemented" in code.co_names


def _functional_twin(operator: Any) -> Any:
    """What functionalization makes of an in-place or `out=` operator of ATen, before Inductor sees it."""
    if operator.namespace != "aten" or not operator._schema.is_mutable:
        return None

    def inputs(overload: Any) -> list[str]:
        ignored = ("dtype", "layout", "device", "pin_memory")
        arguments = overload._schema.arguments
        return [str(each.type) for each in arguments if not each.is_out and each.name not in ignored]

    base = operator._opname if operator._opname.endswith("__") else operator._opname.removesuffix("_")
    twins = (each for name in (base, f"{base}_functional") for each in _overloads("aten", name))
    return next(
        (each for each in twins if not each._schema.is_mutable and inputs(each) == inputs(operator)), None
    )


def _overloads(namespace: str, name: str) -> list[Any]:
    """Those of the dispatcher. The others exist in TorchScript only, and no tensor reaches them."""
    packet = getattr(getattr(torch.ops, namespace), name, None)
    if not isinstance(packet, torch._ops.OpOverloadPacket):
        return [packet] if is_operator(packet) else []
    overloads = [getattr(packet, each) for each in packet.overloads()]
    return [each for each in overloads if torch._C._dispatch_has_kernel(each.name())]


def _operators(wanted: Mapping[str, bool]) -> Iterable[tuple[str, Any]]:
    for name, every_overload in wanted.items():
        namespace, _, rest = name.partition("::")
        overloads = _overloads(namespace, rest.partition(".")[0])
        found = [(name_of(each), each) for each in overloads if every_overload or name_of(each) == name]
        yield from found or [(name, None)]
