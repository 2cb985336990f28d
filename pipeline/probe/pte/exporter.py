"""Export a module to an ExecuTorch program, and keep the graphs that say where its operators come from."""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch.export.graph_signature import ConstantArgument, InputKind

from ...formats.stack import StackFrame
from ..compiler.frames import node_place
from ..failures import BadInput, JobFailed
from ..lookup import load
from ..model import Example
from ..operators import is_operator, name_of

_EXIR = "executorch.exir"
_MISSING_EXTRA = (
    "`runtime: executorch` needs ExecuTorch to export the model, and it is not installed beside the model. "
    "Install torchkiln's `executorch` extra, or drop the model and list a ready .pte in `selections`."
)


@dataclass
class PteExport:
    """A program, with the object that ExecuTorch made it from if that was seen."""

    data: bytes
    manager: Any = None

    def nodes(self, method: str | None = None) -> Iterator[torch.fx.Node]:
        """Yield the calls of one method or of all, with those in branches."""
        methods = sorted(self.manager.methods) if self.manager else []
        for name in methods if method is None else {method}.intersection(methods):
            for part in self.manager.exported_program(name).graph_module.modules():
                if isinstance(part, torch.fx.GraphModule):
                    yield from (node for node in part.graph.nodes if is_operator(node.target))

    def places(self) -> dict[str, list[StackFrame]]:
        """Give the user's lines for each operator."""
        found: dict[str, dict[StackFrame, None]] = {}
        for node in self.nodes():
            if place := node_place(node):
                found.setdefault(operator_of(node), {})[place] = None
        return {name: list(found[name]) for name in sorted(found)}

    def node_at(self, method: str, instruction: int, operator: str) -> torch.fx.Node | None:
        """Find the call that an instruction was made from."""
        nodes = [node for node in self.nodes(method) if operator_of(node) == operator]
        handle = self.manager.debug_handle_map[method].get(instruction) if nodes else None
        handles = [node for node in nodes if node.meta.get("debug_handle") == handle]
        return next(iter(handles or nodes), None)

    def dim_orders(self, method: str) -> dict[int, Sequence[int]]:
        """Give the order in memory of each tensor that a method takes, by its position."""
        values = enumerate(self._inputs(method))
        return {index: value.dim_order for index, value in values if hasattr(value, "dim_order")}

    def constant_inputs(self, method: str) -> dict[int, object]:
        """Give the inputs whose value was fixed by the export, by their position."""
        program = self._program_of(method)
        specs = [] if program is None else program.graph_signature.input_specs
        given = [spec.arg for spec in specs if spec.kind == InputKind.USER_INPUT]
        return {index: one.value for index, one in enumerate(given) if isinstance(one, ConstantArgument)}

    def is_dynamic(self, method: str) -> bool:
        """Say whether a method takes inputs of several sizes."""
        program = self._program_of(method)
        return program is not None and bool(program.range_constraints)

    def _program_of(self, method: str) -> Any:
        """Give a method's exported program. Bytes alone have none, and neither has a constant method."""
        if self.manager is None or method not in self.manager.methods:
            return None
        return self.manager.exported_program(method)

    def _inputs(self, method: str) -> list[Any]:
        plans = self.manager.executorch_program.execution_plan if self.manager else []
        return [plan.values[index].val for plan in plans if plan.name == method for index in plan.inputs]

    @property
    def has_weights_elsewhere(self) -> bool:
        """Whether it needs `.ptd` files, which its bytes do not hold."""
        return bool(getattr(self.manager, "_tensor_data", None))

    @property
    def is_quantized(self) -> bool:
        """Whether it computes with quantised values, in kernels or inside a delegate."""
        names = [operator_of(node) for node in self.nodes()]
        for method in self.manager.methods if self.manager else ():
            for part in self.manager.exported_program(method).graph_module.modules():
                if inner := getattr(part, "original_module", None):
                    names += [str(node.target) for node in inner.graph.nodes if node.op == "call_function"]
        return b"quantized_decomposed::" in self.data or any("quantize" in name for name in names)


def operator_of(node: Any) -> str:
    """Name the operator that a node calls."""
    return name_of(node.target)


def export_module(module: torch.nn.Module, examples: Sequence[Example], exporter: str | None) -> PteExport:
    """Export with the user's function, or else to portable kernels."""
    try:
        with _managers_noted() as managers:
            data = (
                bytes(_export_with(exporter, module, examples)) if exporter else _portable(module, examples)
            )
    except ModuleNotFoundError as error:
        if error.name not in (_EXIR, _EXIR.partition(".")[0]):
            raise
        raise BadInput(_MISSING_EXTRA) from None
    return PteExport(data, next((manager for manager in managers[::-1] if manager.buffer == data), None))


def method_name(example: int) -> str:
    """Name the method that the default export makes for an example."""
    return f"forward_{example}" if example else "forward"


@contextlib.contextmanager
def _managers_noted() -> Iterator[list[Any]]:
    """A user's function returns bytes alone, which have no lines."""
    managers: list[Any] = []
    try:
        edge = importlib.import_module(_EXIR).EdgeProgramManager
    except ModuleNotFoundError:
        # The function may have other ways to a program.
        yield managers
        return
    to_executorch = edge.to_executorch

    def noting(*args: Any, **kwargs: Any) -> Any:
        managers.append(to_executorch(*args, **kwargs))
        return managers[-1]

    with mock.patch.object(edge, "to_executorch", noting):
        yield managers


def _portable(module: torch.nn.Module, examples: Sequence[Example]) -> bytes:
    """Make one method for each example, since another example may take another path through the model."""
    exir = importlib.import_module(_EXIR)
    methods = {}
    with torch.no_grad():
        for index, example in enumerate(examples):
            methods[method_name(index)] = torch.export.export(module, example.args, example.kwargs)
    program: bytes = exir.to_edge_transform_and_lower(methods).to_executorch().buffer
    return program


def _export_with(
    name: str, module: torch.nn.Module, examples: Sequence[Example]
) -> bytes | bytearray | memoryview:
    """Call the user's own function, with the inputs as the factory returned them."""
    exporter = load(name, "variant.model.export")
    if not callable(exporter):
        raise BadInput(f"variant.model.export: {name} is not a function")
    inputs = [example.kwargs or example.args for example in examples]
    returned = exporter(module, inputs[0] if len(inputs) == 1 else inputs)
    # What `to_executorch()` returns holds the bytes as `buffer`.
    program = getattr(returned, "buffer", returned)
    if not isinstance(program, bytes | bytearray | memoryview):
        raise BadInput(
            f"variant.model.export: {name} returned {type(returned).__name__}. It must return .pte bytes."
        )
    if not re.fullmatch(rb"ET\d\d", bytes(program[4:8])):
        raise JobFailed(f"variant.model.export: the bytes from {name} are not an ExecuTorch program")
    return program
