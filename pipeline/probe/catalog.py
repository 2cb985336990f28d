"""List every operator that torch has registered."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from ..formats.codec import restore
from ..formats.model import ModelSpec
from . import model
from .failures import private_api
from .lookup import load

# Parts of torch that register operators only when imported. The catalog always loads them, so that it
# is the same whatever a warm probe has imported before.
PRELOAD = ("torch._dynamo", "torch._inductor.compile_fx", "torch._inductor.lowering")

_FEATURE = "The list of operators"


def installed(request: Mapping[str, Any]) -> dict[str, Any]:
    """Job: torch's operators, and those that the modules in `imports` register."""
    preloaded = set(sys.modules)
    for name in request["imports"]:
        load(name, "variant.imports")
    return _complete(preloaded, used=request["imports"])


def with_model(request: Mapping[str, Any]) -> dict[str, Any]:
    """Job: the same, and those that are registered while the model is imported and built."""
    preloaded = set(sys.modules)
    built = model.build(restore(ModelSpec, request["model"]))
    classes = (type(each).__module__ for each in built.module.modules())
    return _complete(preloaded, used=[*request["model"]["imports"], *classes])


def _complete(preloaded: set[str], used: Iterable[str]) -> dict[str, Any]:
    for name in PRELOAD:
        private_api(name, _FEATURE)
    # A package that only the warm probe asked for, such as transformers, must not show.
    hidden = preloaded - {name.partition(".")[0] for name in used} - set(dir(torch))
    catalog = snapshot()
    catalog["operators"] = [row for row in catalog["operators"] if row[0].partition("::")[0] not in hidden]
    return catalog


def snapshot() -> dict[str, Any]:
    """What this process has registered now: rows of name, kind and schema."""
    dispatched = set(private_api("torch._C:_dispatch_get_all_op_names", _FEATURE)())
    rows = [(name, "dispatcher" if name in dispatched else "torchscript", text) for name, text in _schemas()]
    rows += [(f"higher_order::{name}", "higher_order", "") for name in _higher_order()]
    return {"torch": str(torch.__version__), "operators": sorted(rows)}


def _schemas() -> Iterable[tuple[str, str]]:
    schemas = private_api("torch._C:_jit_get_all_schemas", _FEATURE)()
    return {f"{each.name}.{each.overload_name}".rstrip("."): str(each) for each in schemas}.items()


def _higher_order() -> Mapping[str, Any]:
    importlib.import_module("torch._higher_order_ops")
    operators: Mapping[str, Any] = private_api("torch._ops:_higher_order_ops", _FEATURE)
    return operators


def find_operator(name: str) -> Any:
    """The `OpOverload` or higher-order operator of a name such as `aten::add.Tensor`, or `None`."""
    namespace, _, rest = name.partition("::")
    if namespace == "higher_order":
        return _higher_order().get(rest)
    base, _, overload = rest.partition(".")
    found = getattr(getattr(getattr(torch.ops, namespace), base, None), overload or "default", None)
    return found if isinstance(found, private_api("torch._ops:OpOverload", _FEATURE)) else None


def name_of(operator: Any) -> str:
    """The reverse of `find_operator`."""
    name: str = operator.name()
    return name if "::" in name else f"higher_order::{name}"
