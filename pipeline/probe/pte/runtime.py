"""Run a method in ExecuTorch's own runtime. A kernel may abort, so each run has a process of its own."""

from __future__ import annotations

import contextlib
import importlib
import io
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..failures import describe_exit

# These register the kernels of a namespace with the runtime.
_KERNEL_MODULES = {
    b"quantized_decomposed::": "executorch.kernels.quantized",
    b"llama::": "executorch.extension.llm.custom_ops.custom_ops",
}


@dataclass
class RuntimeResult:
    """What the runtime gave, or else its error, with all that it logged."""

    value: Any = None
    error: str | None = None
    log: str = ""


@dataclass
class MethodShape:
    """The inputs that a method takes: for a tensor its dtype's number and its largest size."""

    inputs: list[tuple[int, tuple[int, ...]] | None] = field(default_factory=list)


def load_runtime(data: bytes) -> None:
    """Import the runtime, with the kernels that the wheel has for a program. It may raise `ImportError`."""
    importlib.import_module("executorch.runtime")
    for namespace, module in _KERNEL_MODULES.items():
        if namespace in data:
            # Without them, the method is named as not run.
            with contextlib.suppress(Exception):
                importlib.import_module(module)


def methods_of(data: bytes) -> RuntimeResult:
    """Give the `MethodShape` of each method, by its name."""

    def read() -> dict[str, MethodShape]:
        program = _program(data)
        shapes = {name: MethodShape() for name in sorted(program.method_names)}
        for name, shape in shapes.items():
            metadata = program.metadata(name)
            for index in range(metadata.num_inputs()):
                try:
                    tensor = metadata.input_tensor_meta(index)
                    shape.inputs.append((tensor.dtype(), tuple(tensor.sizes())))
                except IndexError:
                    shape.inputs.append(None)
        return shapes

    return _apart(read)


def run_method(
    data: bytes, method: str, inputs: Sequence[object], dim_orders: Mapping[int, Sequence[int]]
) -> RuntimeResult:
    """Give a method's outputs, in a newly loaded program. `dim_orders` are those that its inputs declare."""

    def run() -> list[object]:
        program = _program(data)
        laid_out = [_laid_out(value, dim_orders.get(index)) for index, value in enumerate(inputs)]
        outputs = program.load_method(method).execute(laid_out)
        return [value.clone() if isinstance(value, torch.Tensor) else value for value in outputs]

    return _apart(run)


def _program(data: bytes) -> Any:
    return importlib.import_module("executorch.runtime").Runtime.get().load_program(data)


def _laid_out(value: object, dim_order: Sequence[int] | None) -> object:
    """The runtime reads an input's memory in the program's order, whatever strides the tensor has."""
    if not isinstance(value, torch.Tensor):
        return value
    order = list(value.dim_order() if dim_order is None else dim_order)
    if order == [0, 2, 3, 1]:
        return value.contiguous(memory_format=torch.channels_last)
    # The bindings take no other strides than those, and contiguous ones.
    return value.permute(order).contiguous().view(value.shape)


def _apart(work: Callable[[], object]) -> RuntimeResult:
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as answer:

        def child() -> None:
            # The parent's pool of threads is not copied by a fork.
            torch.set_num_threads(1)
            os.dup2(log.fileno(), 2)
            try:
                result = RuntimeResult(value=work())
            except Exception as error:  # noqa: BLE001 - its bindings raise errors of several kinds
                result = RuntimeResult(error=str(error).strip().partition("\n")[0])
            torch.save(result, answer)
            answer.flush()

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        answer.seek(0)
        log.seek(0)
        result = RuntimeResult(error=f"the runtime {describe_exit(process.exitcode or 0)}")
        if process.exitcode == 0:
            result = torch.load(io.BytesIO(answer.read()), weights_only=False)
        result.log = log.read().decode(errors="replace")
        return result
