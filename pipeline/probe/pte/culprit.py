"""Find the first operator whose result differs, by a second export that has every result as an output."""

from __future__ import annotations

import torch

from ..model import Built, Example
from ..operators import is_operator
from .exporter import export_module
from .outputs import ExportTolerance
from .runtime import run_method
from .trees import flattened, leaves


class _TakingAnything(torch.nn.Module):
    def __init__(self, flat: torch.nn.Module) -> None:
        super().__init__()
        self.flat = flat

    def forward(self, *args: object, **kwargs: object) -> object:
        return self.flat(*leaves((args, kwargs)))


def first_differing_node(
    built: Built, example: Example, exporter: str | None, tolerance: ExportTolerance
) -> torch.fx.Node | None:
    """Give nothing if the difference goes away, as it does when it came from fusing operators."""
    inputs = flattened((example.args, example.kwargs))
    with torch.no_grad():
        exported = torch.export.export(built.module, example.args, example.kwargs)
        opened = exported.run_decompositions({}).module()
    nodes = [node for node in opened.graph.nodes if _gives_tensor(node)]
    (output,) = opened.graph.find_nodes(op="output")
    output.args = (tuple(nodes),)
    opened.graph.set_codegen(torch.fx.graph.CodeGen())
    for node in opened.graph.find_nodes(op="call_module"):
        # The check of the inputs' shapes, which cannot be exported again.
        if not node.users:
            opened.graph.erase_node(node)
    flat = torch.fx.GraphModule(opened, opened.graph)
    # The user's function gets its inputs in the form that it knows.
    program = export_module(_TakingAnything(flat), [example] * len(built.examples), exporter)
    result = run_method(program.data, "forward", inputs, program.dim_orders("forward"))
    with torch.no_grad():
        eager = flattened(flat(*inputs))
    found = tolerance.first_difference(result.value[-len(eager) :], eager)
    return nodes[found[0]] if found else None


def _gives_tensor(node: torch.fx.Node) -> bool:
    source = node.args[0] if node.op == "call_function" and not is_operator(node.target) else node
    is_call = isinstance(source, torch.fx.Node) and is_operator(source.target)
    return is_call and isinstance(node.meta.get("val"), torch.Tensor)


def calling_node(node: torch.fx.Node) -> torch.fx.Node:
    """Give the call behind a node that only picks one of its results."""
    return node if is_operator(node.target) else node.all_input_nodes[0]
