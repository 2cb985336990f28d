"""The jobs that list every operator that torch has registered."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable

import torch

from ..formats.catalog import CatalogAnswer, CatalogRequest, ModelCatalogRequest, Operator, OperatorKind
from . import model
from .command.replay import on_model
from .failures import private_api
from .lookup import load
from .operators import FEATURE, higher_order_operators

# Parts of torch that register operators only when imported. The catalog always loads them, so that it
# is the same whatever a warm probe has imported before.
PRELOAD = ("torch._dynamo", "torch._inductor.compile_fx", "torch._inductor.lowering")


def installed(request: CatalogRequest) -> CatalogAnswer:
    """List torch's operators, and those that the modules in `imports` register."""
    preloaded = set(sys.modules)
    for name in request.imports:
        load(name, "variant.imports")
    return _variant_operators(preloaded, used=request.imports)


def with_model(request: ModelCatalogRequest) -> CatalogAnswer:
    """List the same operators, and those that are registered while the model is imported and built."""
    # A command's process has loaded nothing but what it asked for.
    preloaded = set() if request.model.command else set(sys.modules)
    list_operators = functools.partial(_operators_beside, preloaded, request.model.imports)
    return on_model(request.model, list_operators, "training")[0].answer


def _operators_beside(preloaded: set[str], imports: list[str], built: model.Built) -> CatalogAnswer:
    homes = [type(module).__module__ for module in built.module.modules()]
    return _variant_operators(preloaded, used=[*imports, *homes])


def _variant_operators(preloaded: set[str], used: Iterable[str]) -> CatalogAnswer:
    for name in PRELOAD:
        private_api(name, FEATURE)
    # A package that only the warm probe asked for, such as transformers, must not show.
    hidden = preloaded - {name.partition(".")[0] for name in used} - set(dir(torch))
    answer = registered_operators()
    answer.operators = [operator for operator in answer.operators if operator.namespace not in hidden]
    return answer


def registered_operators() -> CatalogAnswer:
    """List what this process has registered now."""
    dispatched = set(private_api("torch._C:_dispatch_get_all_op_names", FEATURE)())
    operators = {}
    for schema in private_api("torch._C:_jit_get_all_schemas", FEATURE)():
        name = f"{schema.name}.{schema.overload_name}".rstrip(".")
        kind: OperatorKind = "dispatcher" if name in dispatched else "torchscript"
        operators[name] = Operator(name, kind, str(schema))
    higher_order = [Operator(f"higher_order::{name}", "higher_order") for name in higher_order_operators()]
    listed = sorted([*operators.values(), *higher_order], key=lambda operator: operator.name)
    return CatalogAnswer(torch_version=str(torch.__version__), operators=listed)
