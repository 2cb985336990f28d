"""A Dynamo back end that makes the graphs which Inductor would be given, and judges each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from ..catalog import name_of
from ..failures import private_api
from . import inductor
from .frames import node_place

# Inductor unwraps these, and then deals with the operator at this argument.
_WRAPPERS = {"auto_functionalized": 0, "auto_functionalized_v2": 0, "with_effects": 1}


class GraphClassifier:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str, str], dict[str, Any]] = {}
        self._counts: dict[str, Counter[tuple[str, str, str, str]]] = {}
        self._mode = ""

    def backend(self, mode: str) -> Callable[..., Any]:
        """The back end for one mode. Asked for again, it counts that mode's nodes afresh."""
        self._mode, self._counts[mode] = mode, Counter()
        table = {each: self._watched(each, rule) for each, rule in inductor.decomposition_table().items()}
        capture = private_api("torch._dynamo.backends.common:aot_autograd", inductor.FEATURE)(
            fw_compiler=_unused,
            inference_compiler=self._on_inference,
            partition_fn=self._on_joint,
            decompositions=table,
            keep_inference_input_mutations=True,
        )

        def classify(graph: torch.fx.GraphModule, inputs: list[Any]) -> Any:
            with private_api("torch._dispatch.python:enable_python_dispatcher", inductor.FEATURE)():
                capture(graph, inputs)
            # The model goes on through Dynamo's own graph: some of Inductor's primitives cannot run eagerly.
            return graph.forward

        return classify

    def nodes(self) -> list[dict[str, Any]]:
        """One record for each operator, status and reason."""
        for record in self._found.values():
            record["uses"] = []
        for mode, counts in self._counts.items():
            for (name, status, reason, graph), count in sorted(counts.items()):
                self._found[name, status, reason]["uses"].append(
                    {"mode": mode, "graph": graph, "count": count}
                )
        return [record for _, record in sorted(self._found.items())]

    def _watched(self, operator: Any, rule: Callable[..., Any]) -> Callable[..., Any]:
        def decompose(*args: Any, **kwargs: Any) -> Any:
            result = rule(*args, **kwargs)
            # A rule may decline, and leave the operator in the graph.
            if result is not NotImplemented:
                self._record(operator, ("decomposed", "table"))
            return result

        return decompose

    def _on_inference(self, graph: torch.fx.GraphModule, inputs: Any) -> Any:
        self._judge(graph, "forward")
        return _unused(graph, inputs)

    def _on_joint(self, joint: torch.fx.GraphModule, inputs: Any, **options: Any) -> Any:
        partition = private_api("torch._functorch.partitioners:default_partition", inductor.FEATURE)
        forward, backward = partition(joint, inputs, **options)
        self._judge(forward, "forward")
        self._judge(backward, "backward")
        return forward, backward

    def _judge(self, module: torch.fx.GraphModule, direction: str) -> None:
        for node in module.graph.nodes:
            if node.op == "get_attr" and isinstance(
                body := getattr(module, node.target, None), torch.fx.GraphModule
            ):
                self._judge(body, direction)
            elif node.op == "call_function" and inductor.is_operator(operator := _unwrapped(node)):
                key = self._record(operator, inductor.node_verdict(node, operator))
                self._counts[self._mode][(*key, direction)] += 1
                places = self._found[key]["places"]
                if key[1] != "lowered" and (place := node_place(node)) and place not in places:
                    places.append(place)

    def _record(self, operator: Any, verdict: inductor.Verdict) -> tuple[str, str, str]:
        name, status, reason = key = (name_of(operator), *verdict)
        if key not in self._found:
            schema = inductor.schema_of(operator)
            self._found[key] = {
                "name": name,
                "schema": schema,
                "status": status,
                "reason": reason,
                "places": [],
            }
        return key


def _unwrapped(node: torch.fx.Node) -> Any:
    index = _WRAPPERS.get(getattr(node.target, "__name__", ""))
    return node.target if index is None else node.args[index]


def _unused(graph: torch.fx.GraphModule, inputs: Any) -> Any:
    return private_api("torch._functorch.aot_autograd:make_boxed_func", inductor.FEATURE)(graph)
