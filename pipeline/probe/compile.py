"""The job that really compiles the model with Inductor, and runs it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import compile_errors, compile_setup, model
from .breaks_frames import node_place
from .failures import private_api

PRELOAD = ("torch._dynamo", "torch._inductor.compile_fx")


def run(request: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The first error of each mode. Takes `model`, `scratch`, `strict` and the options."""
    compile_setup.isolate(request["scratch"])
    built = model.build(request["model"])
    compile_setup.configure(request)
    if request["strict"]:
        compile_setup.inductor_config().implicit_fallbacks = False
    return [{**error, "mode": mode} for mode in built.modes if (error := _first_error(built, mode))]


def _first_error(built: model.Built, mode: str) -> dict[str, Any] | None:
    forward = compile_setup.compiled(built.module, "inductor")
    of_dynamo = private_api("torch._dynamo.exc:TorchDynamoException", "A real compile")
    for example in built.examples:
        model.enter_mode(built, mode)
        try:
            model.run_pass(forward, example, mode)
        except Exception as error:
            # A backward graph is compiled outside Dynamo, so its errors may come unwrapped.
            if not isinstance(error, of_dynamo) and not compile_errors.is_inductors(error):
                raise
            node = compile_errors.failed_node(error)
            return {**compile_errors.describe(error), "place": None if node is None else node_place(node)}
    return None
