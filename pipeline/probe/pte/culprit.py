"""Find the first operator whose result differs, by a second export that has every result as an output."""

from __future__ import annotations

import torch

from ..model import Example
from ..operators import is_operator
from .exporter import export_module
from .outputs import ExportTolerance, flattened
from .runtime import run_method


def first_differing_node(
    module: torch.nn.Module, example: Example, exporter: str | None, tolerance: ExportTolerance
) -> torch.fx.Node | None:
    """Give nothing if the difference goes away, as it does when it came from fusing operators."""
    inputs = flattened((example.args, example.kwargs))
    with torch.no_grad():
        opened = torch.export.export(module, example.args, example.kwargs).run_decompositions({}).module()
    nodes = [node for node in opened.graph.nodes if _gives_tensor(node)]
    (output,) = opened.graph.find_nodes(op="output")
    output.args = (tuple(nodes),)
    opened.graph.set_codegen(torch.fx.graph.CodeGen())
    for node in opened.graph.find_nodes(op="call_module"):
        # The check of the inputs' shapes, which cannot be exported again.
        if not node.users:
            opened.graph.erase_node(node)
    flat = torch.fx.GraphModule(opened, opened.graph)
    program = export_module(flat, [Example(tuple(flattened(inputs)), {})], exporter)
    result = run_method(program.data, "forward", inputs)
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
