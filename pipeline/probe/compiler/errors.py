"""Take apart the errors of `torch.compile`. Importing this module does not import torch."""

from __future__ import annotations

import re
import traceback
from typing import TYPE_CHECKING

from ...formats.compile_jobs import CompileException
from ..failures import private_api

if TYPE_CHECKING:
    from torch.fx import Node

_ARGUMENT = re.compile(r"^  (?:args\[\d+\]|kwargs): (.*)", re.MULTILINE)
_TARGET = re.compile(r"^  target: (.+)$", re.MULTILINE)


def dynamo_exception(feature: str) -> type[Exception]:
    """Give the base class of what Dynamo raises. `feature` is what is lost on a torch without it."""
    kind: type[Exception] = private_api("torch._dynamo.exc:TorchDynamoException", feature)
    return kind


def is_inductor_error(error: BaseException) -> bool:
    """Say whether an error is of one of Inductor's own classes."""
    return any(kind.__module__ == "torch._inductor.exc" for kind in type(error).__mro__)


def without_debugging_advice(message: str) -> str:
    """Cut off the advice on environment variables that Dynamo adds to each of its errors."""
    return message.partition("\n\nSet TORCHDYNAMO")[0].strip()


def failed_node(error: BaseException) -> Node | None:
    """Find the FX node that Inductor was lowering, if it was lowering one."""
    innermost = None
    for trace in (error.__traceback__, _root_cause(error).__traceback__):
        for frame, _ in traceback.walk_tb(trace):
            if frame.f_code.co_name != "run_node":
                continue
            node = frame.f_locals.get("n")
            if getattr(node, "op", "") == "call_function":
                innermost = node
    return innermost


def describe(error: BaseException) -> CompileException:
    """Describe an exception that a compiled function raised."""
    cause = _root_cause(error)
    text = without_debugging_advice(str(cause))
    described = CompileException(
        classes=[kind.__name__ for kind in type(cause).__mro__],
        message=text,
        operator=None,
        arguments=[],
        command=[],
        output="",
    )
    if command := getattr(cause, "cmd", None):
        # The rest of the text repeats the command and its output.
        described.message = text.partition("\n")[0]
        described.output = str(getattr(cause, "output", ""))
        if isinstance(command, list):
            described.command = [str(part) for part in command]
    if node := failed_node(error):
        described.operator = str(node.target)
        described.arguments = [_spell(argument) for argument in node.args]
        described.arguments += [f"{name}={_spell(argument)}" for name, argument in node.kwargs.items()]
    else:
        # An error that was pickled has lost its frames, and has only the text of Inductor's own values.
        described.arguments = _ARGUMENT.findall(text)
    if target := _TARGET.search(text):
        described.message = text[: target.start()].strip()
        described.operator = target[1]
    return described


def _root_cause(error: BaseException) -> BaseException:
    """Find what `InductorError` and `BackendCompilerFailed` hold."""
    while isinstance(inner := getattr(error, "inner_exception", None), BaseException):
        error = inner
    # Whatever is raised in the body of a higher-order operator comes out as its LoweringException.
    while type(error).__name__ == "LoweringException":
        if error.__context__ is None or not is_inductor_error(error.__context__):
            break
        error = error.__context__
    return error


def _spell(argument: object) -> str:
    """Write a node's argument for a reader: a tensor by its dtype, shape and device."""
    value = getattr(argument, "meta", {}).get("val", argument)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spell, value))}]"
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        dtype = str(value.dtype).removeprefix("torch.")
        shape = ", ".join(map(str, value.shape))
        return f"{dtype}[{shape}] on {value.device}"
    return repr(value)
