"""The job that exports the model to ExecuTorch, and holds the program to eager mode."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from ...formats.pte import ExportedProgram, MethodRun, PteRequest
from .. import model
from ..checkpoint.state import ModelState
from ..checkpoint.storages import version_of
from ..command.replay import on_model
from ..compiler.frames import node_place
from ..failures import BadInput
from .culprit import calling_node, first_differing_node
from .exporter import PteExport, export_module, method_name, operator_of
from .outputs import ExportTolerance, coarsest_of, is_all_nan
from .runtime import MethodShape, RuntimeResult, load_runtime, methods_of, run_method
from .trees import copied, flattened, leaves

_FAILED_CALL = re.compile(r"KernelCall failed at instruction \d+:(\d+) in operator (\S+):")
_KERNEL_FILE = re.compile(r"\[op_(\w+)\.cpp:\d+\]")
_COMPLAINT = re.compile(r"^\[(?!cpuinfo|method\.cpp|method_meta|program\.cpp)\S+\] (.+)", re.MULTILINE)
_ABSENT = {
    "the delegate": re.compile(r"Backend (\S+) is not (?:registered|available)"),
    "the kernel": re.compile(r"Missing operator: \[\d+\] (\S+)"),
}
_UNSUPPORTED_INPUT = re.compile(r"Unsupported python type <class '(\S+)'>")
# The position of a dtype is its number in a program.
_DTYPES = {
    **dict(enumerate([torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])),
    **{5: torch.float16, 6: torch.float32, 7: torch.float64, 11: torch.bool, 15: torch.bfloat16},
}


def export(request: PteRequest) -> ExportedProgram:
    """Write the model, in inference mode, as a `.pte` file, and run each of its methods."""
    if request.model.fake:
        raise BadInput(
            "variant.model.fake: a model with no weights cannot be exported to ExecuTorch. Set it to false."
        )
    data, answer = on_model(request.model, functools.partial(_export, request), "inference")[0].answer
    with open(request.path, "wb") as stream:
        stream.write(data)
    return answer


@dataclass
class _EagerCall:
    example: model.Example
    inputs: list[object]
    outputs: list[object]
    is_random: bool
    changed_inputs: dict[int, object]
    """What the inputs that it wrote to hold afterwards, by their position."""
    is_taken: bool = False
    """Whether some method was run on it."""


def _export(request: PteRequest, built: model.Built) -> tuple[bytes, ExportedProgram]:
    # First, since an exporter may quantise the module in place.
    calls = [_call_eagerly(built, example) for example in built.examples] if request.settings.run else []
    coarsest = coarsest_of([*built.module.parameters(), *(value for call in calls for value in call.inputs)])
    model.enter_mode(built, "inference")
    program = export_module(built.module, built.examples, request.model.export)
    answer = ExportedProgram(quantized=program.is_quantized, runs=[], places=program.places())
    if request.settings.run:
        tolerance = ExportTolerance(request.settings, answer.quantized, coarsest)
        answer.runs = list(_ProgramCheck(built, program, request.model.export, tolerance).runs(calls))
        unused = [index + 1 for index, call in enumerate(calls) if not call.is_taken]
        if 0 < len(unused) < len(calls):
            answer.unused_examples = unused
    return program.data, answer


def _call_eagerly(built: model.Built, example: model.Example) -> _EagerCall:
    model.enter_mode(built, "inference")
    state, seed = ModelState(built.module, has_values=True), torch.get_rng_state()
    inputs = flattened((example.args, example.kwargs))
    # Not by `example.call`: an export is never under autocast.
    args, kwargs = copied((example.args, example.kwargs))
    given = leaves((args, kwargs))
    with torch.no_grad():
        outputs = flattened(built.module(*args, **kwargs))
    state.restore()
    # By their versions, since a write may leave the same values.
    changed: dict[int, object] = {
        index: value
        for index, value in enumerate(given)
        if isinstance(value, torch.Tensor) and version_of(value) > 0
    }
    return _EagerCall(example, inputs, outputs, not torch.equal(seed, torch.get_rng_state()), changed)


@dataclass
class _ProgramCheck:
    built: model.Built
    program: PteExport
    exporter: str | None
    tolerance: ExportTolerance

    def runs(self, calls: list[_EagerCall]) -> Iterator[MethodRun]:
        try:
            load_runtime(self.program.data)
        except ImportError as error:
            yield MethodRun(
                method="model.pte", status="not run", detail=f"its runtime does not load: {error}"
            )
            return
        methods = methods_of(self.program.data)
        if methods.error is not None:
            yield self._failure("model.pte", methods)
            return
        for method, shape in methods.value.items():
            if self.exporter is None:
                fitting = [call for index, call in enumerate(calls) if method_name(index) == method]
            else:
                is_dynamic = method == "forward" and self.program.is_dynamic(method)
                constants = self.program.constant_inputs(method).items()
                fitting = [
                    call
                    for call in calls
                    if _fits(call.inputs, shape, exactly=not is_dynamic)
                    and all(call.inputs[index] == value for index, value in constants)
                ]
            yield from (self._compare(method, call) for call in fitting)
            if not fitting:
                yield self._run_alone(method, shape)

    def _run(self, method: str, inputs: Sequence[object]) -> RuntimeResult:
        return run_method(self.program.data, method, inputs, self.program.dim_orders(method))

    def _compare(self, method: str, call: _EagerCall) -> MethodRun:
        call.is_taken = True
        result = self._run(method, call.inputs)
        if result.error is not None:
            return self._failure(method, result)
        if call.is_random:
            return MethodRun(method=method, status="not compared", detail="the model draws random numbers")
        expected = {f"output {index}": value for index, value in enumerate(call.outputs)}
        if len(result.value) != len(expected):
            # A program gives the inputs that it has changed before its outputs.
            changed = {f"changed input {index}": value for index, value in call.changed_inputs.items()}
            expected = changed | expected
        if len(result.value) != len(expected):
            detail = f"it has {len(result.value)} outputs, and the model {len(call.outputs)}"
            return MethodRun(method=method, status="not compared", detail=detail)
        found = self.tolerance.first_difference(result.value, list(expected.values()))
        if found is None:
            if empty := [name for name, value in expected.items() if is_all_nan(value)]:
                detail = f"{empty[0]} is all NaN, in eager mode too"
                return MethodRun(method=method, status="not compared", detail=detail)
            return MethodRun(method=method, status="matches")
        if not re.fullmatch(r"forward(_\d+)?", method):
            return MethodRun(method=method, status="not compared", detail="it is not the model's forward")
        run = MethodRun(method=method, status="differs", detail=f"{list(expected)[found[0]]} {found[1]}")
        # The difference is reported whether or not this second export works.
        with contextlib.suppress(Exception):
            model.enter_mode(self.built, "inference")
            if node := first_differing_node(self.built, call.example, self.exporter, self.tolerance):
                run.operator, run.place = operator_of(calling_node(node)), node_place(calling_node(node))
        return run

    def _run_alone(self, method: str, shape: MethodShape) -> MethodRun:
        """Run a method that no example fits, on ones."""
        if None in shape.inputs:
            return MethodRun(method=method, status="not run", detail="no example fits its inputs")
        inputs = [torch.ones(size, dtype=_DTYPES.get(dtype)) for dtype, size in filter(None, shape.inputs)]
        result = self._run(method, inputs)
        if result.error is not None:
            return self._failure(method, result)
        detail = "no example fits its inputs, so it ran on ones" if inputs else "it has no inputs"
        return MethodRun(method=method, status="not compared", detail=detail)

    def _failure(self, method: str, result: RuntimeResult) -> MethodRun:
        for what, pattern in _ABSENT.items():
            if names := sorted(set(pattern.findall(result.log))):
                detail = f"this machine's runtime lacks {what} {', '.join(names)}"
                return MethodRun(method=method, status="not run", detail=detail)
        if kind := _UNSUPPORTED_INPUT.match(result.error or ""):
            detail = f"the runtime's Python bindings take no {kind[1]} as an input"
            return MethodRun(method=method, status="not run", detail=detail)
        if self.program.has_weights_elsewhere:
            detail = "its weights are in .ptd files, and only the .pte is kept"
            return MethodRun(method=method, status="not run", detail=detail)
        complaint = _COMPLAINT.search(result.log)
        detail = f"{complaint[1].strip().rstrip('.:')} ({result.error})" if complaint else str(result.error)
        run = MethodRun(method=method, status="fails", detail=detail)
        node = None
        if call := _FAILED_CALL.search(result.log):
            run.operator = call[2]
            node = self.program.node_at(method, int(call[1]), call[2])
        elif file := _KERNEL_FILE.search(result.log):
            # After an abort, only the kernel's file is known.
            nodes = self.program.nodes(method)
            node = next(
                (one for one in nodes if operator_of(one).split("::")[1].lstrip("_").startswith(file[1])),
                None,
            )
        if node is not None:
            run.operator, run.place = operator_of(node), node_place(node)
        return run


def _fits(inputs: list[object], shape: MethodShape, *, exactly: bool) -> bool:
    """Say whether a method takes these inputs. One with dynamic shapes declares their upper bounds."""
    if len(inputs) != len(shape.inputs):
        return False
    for value, declared in zip(inputs, shape.inputs, strict=True):
        if not isinstance(value, torch.Tensor) or declared is None:
            if isinstance(value, torch.Tensor) or declared is not None:
                return False
            continue
        dtype, size = declared
        if _DTYPES.get(dtype, value.dtype) != value.dtype or len(size) != value.dim():
            return False
        if any(
            ours > most or (exactly and ours < most) for ours, most in zip(value.shape, size, strict=True)
        ):
            return False
    return True
