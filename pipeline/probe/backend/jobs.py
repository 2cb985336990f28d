"""The job that finds the kernels which a back end lacks."""

from __future__ import annotations

import dataclasses
import re
import traceback

from ...formats.backend import BackendAnswer, BackendRequest
from .. import model
from ..command.supervisor import observe
from ..compiler.frames import CodePosition, user_frames
from ..eager import run_uncompiled
from ..failures import BadInput, JobFailed
from ..leaves import tensors_in
from ..profiler.patches import PatchFinder, patch_locations
from .backend import Backend
from .command import CommandOnDevice
from .host_kernels import DENSE_ONLY
from .tally import DeviceLog

PRELOAD = ("torch._dynamo", "torch.utils.flop_counter")

_NOT_DENSE = re.compile(rf"{DENSE_ONLY}|from the '(Sparse|NestedTensor|Quantized)")


def find_missing_kernels(request: BackendRequest) -> BackendAnswer:
    """Run the command, or each pass of a factory's model, on the device."""
    patches = PatchFinder(patch_locations(request.model, request.baked_patches))
    if request.model.command:
        log, *others = (
            rank.answer for rank in observe(request.model, CommandOnDevice(request.kernels, patches))
        )
        for other in others:
            log.merge(other)
    else:
        log = _run_factory(request, patches)
    if not log.modes:
        raise JobFailed(
            "emit_registry.backend: the model asks the device for nothing, as it holds no tensor and is "
            "given none. Give it a tensor, and make its own on that one's device."
        )
    return BackendAnswer(
        modes=sorted(log.modes),
        missing=[log.missing[name].as_missing(name) for name in sorted(log.missing)],
        used=sorted(log.used),
        matched=log.matched,
        not_run=log.not_run,
        unknown_values=list(log.unknown_values),
        on_cpu=list(log.on_cpu),
        without_derivative=sorted(log.without_derivative),
    )


def _run_factory(request: BackendRequest, patches: PatchFinder) -> DeviceLog:
    spec = request.model
    run_uncompiled()
    where = "meta" if spec.fake or spec.device == "meta" else None
    built = model.build(dataclasses.replace(spec, device=where, fake=False, autocast=None))
    backend = Backend(request.kernels, patches, has_values=built.has_values)
    kernels = backend.kernels
    if spec.autocast is not None:
        built.placement.cast_to(spec.autocast, backend.device.name)
    kernels.mode = built.modes[0]
    try:
        backend.move_module(built.module)
        for example in built.examples:
            backend.move(tensor for _, tensor in tensors_in((example.args, example.kwargs), "inputs"))
        # Every mode begins with that move.
        for tally in kernels.log.missing.values():
            tally.calls.update(dict.fromkeys(built.modes[1:], 1))
        for kernels.mode in built.modes:
            passes = model.passes(built, kernels.mode)
            while True:
                with kernels.unnoted():
                    one = next(passes, None)
                if one is None:
                    break
                model.run_pass(built.module, one.example, one.mode)
    except (BadInput, JobFailed):
        raise
    except Exception as error:
        raise _failure(error, kernels.mode, has_values=where is None) from error
    return backend.finish()


def _failure(error: Exception, mode: str, *, has_values: bool) -> JobFailed:
    frames = traceback.extract_tb(error.__traceback__)
    places = user_frames(CodePosition(frame.filename, frame.lineno or 0, frame.name) for frame in frames)
    summary = traceback.format_exception_only(error)[0].strip().splitlines()[0]
    where = [f"at {place}: {place.source}" for place in places[-1:]]
    if _NOT_DENSE.search(summary):
        heading = (
            f"emit_registry.backend: {mode} makes a sparse, nested or quantised tensor, and {DENSE_ONLY}"
        )
        fix = "Give any nn.TransformerEncoder enable_nested_tensor=False, and any nn.Embedding sparse=False."
        return JobFailed("\n".join([heading, *where, fix]))
    lines = [f"emit_registry.backend: {mode} fails on a device that has every kernel: {summary}", *where]
    if not has_values:
        lines.append("If it needs the values of tensors, set variant.model.fake=false on a smaller model.")
    return JobFailed("\n".join(lines))
