"""The job that really compiles the model with Inductor, and runs it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...formats.codec import restore
from ...formats.model import ModelSpec
from .. import model
from ..failures import private_api
from . import errors, options
from .frames import node_place

PRELOAD = ("torch._dynamo", "torch._inductor.compile_fx")


def run(request: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The first error of each mode. Takes `model`, `scratch`, `strict` and the options."""
    options.isolate(request["scratch"])
    built = model.build(restore(ModelSpec, request["model"]))
    options.configure(request)
    if request["strict"]:
        options.inductor_config().implicit_fallbacks = False
    return [{**error, "mode": mode} for mode in built.modes if (error := _first_error(built, mode))]


def _first_error(built: model.Built, mode: str) -> dict[str, Any] | None:
    forward = options.compiled(built.module, "inductor")
    of_dynamo = private_api("torch._dynamo.exc:TorchDynamoException", "A real compile")
    for example in built.examples:
        model.enter_mode(built, mode)
        try:
            model.run_pass(forward, example, mode)
        except Exception as error:
            # A backward graph is compiled outside Dynamo, so its errors may come unwrapped.
            if not isinstance(error, of_dynamo) and not errors.is_inductors(error):
                raise
            node = errors.failed_node(error)
            return {**errors.describe(error), "place": None if node is None else node_place(node)}
    return None
