"""Describe an error of a real compile as plain data. This module does not import torch."""

from __future__ import annotations

import re
import traceback
from typing import Any

_ARGUMENT = re.compile(r"^  (args\[\d+\]|kwargs): ", re.MULTILINE)
_TARGET = re.compile(r"^  target: (.+)$", re.MULTILINE)


def root_cause(error: BaseException) -> BaseException:
    """What `InductorError` and `BackendCompilerFailed` hold."""
    while isinstance(inner := getattr(error, "inner_exception", None), BaseException):
        error = inner
    # Whatever is raised in the body of a higher-order operator comes out as its LoweringException.
    while (
        type(error).__name__ == "LoweringException" and error.__context__ and is_inductors(error.__context__)
    ):
        error = error.__context__
    return error


def is_inductors(error: BaseException) -> bool:
    return any(kind.__module__ == "torch._inductor.exc" for kind in type(error).__mro__)


def failed_node(error: BaseException) -> Any:
    """The FX node that Inductor was lowering, if it was lowering one."""
    tracebacks = (error.__traceback__, root_cause(error).__traceback__)
    frames = [frame for each in tracebacks for frame, _ in traceback.walk_tb(each)]
    nodes = [frame.f_locals.get("n") for frame in frames if frame.f_code.co_name == "run_node"]
    return next((node for node in reversed(nodes) if getattr(node, "op", "") == "call_function"), None)


def describe(error: BaseException) -> dict[str, Any]:
    cause, node = root_cause(error), failed_node(error)
    text = str(cause).partition("\n\nSet TORCHDYNAMO")[0].strip()
    target = _TARGET.search(text)
    command = getattr(cause, "cmd", None)
    if node is not None:
        arguments = [*map(_spell, node.args), *(f"{key}={_spell(each)}" for key, each in node.kwargs.items())]
    else:
        # An error that was pickled has lost its frames, and has only the text of Inductor's own values.
        arguments = [each.partition("\n")[0] for each in _ARGUMENT.split(text)[2::2]]
    return {
        "classes": [kind.__name__ for kind in type(cause).__mro__],
        "message": text[: target.start()].strip() if target else text.partition("\n")[0] if command else text,
        "operator": target[1] if target else None if node is None else str(node.target),
        "arguments": arguments,
        "command": [str(part) for part in command] if isinstance(command, list) else [],
        "output": str(getattr(cause, "output", "")) if command else "",
    }


def _spell(argument: Any) -> str:
    value = argument.meta.get("val", argument) if hasattr(argument, "meta") else argument
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spell, value))}]"
    if hasattr(value, "dtype") and hasattr(value, "shape"):
        return (
            f"{str(value.dtype).removeprefix('torch.')}[{', '.join(map(str, value.shape))}] on {value.device}"
        )
    return repr(value)
