"""A Dynamo back end that makes the graphs which Inductor would be given, and judges each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from torch.fx import GraphModule, Node

from ...formats.compile_jobs import ClassifiedNodes
from ...formats.op_registry import InductorStatus, NodeCount
from ..failures import private_api
from ..operators import is_operator, name_of, schema_text
from .frames import node_place
from .inductor import FEATURE, Treatment, decomposition_table, node_treatment

if TYPE_CHECKING:
    from ..operators import TorchOperator

# Inductor unwraps these, and then deals with the operator at this argument.
_WRAPPERS = {"auto_functionalized": 0, "auto_functionalized_v2": 0, "with_effects": 1}


class _GroupKey(NamedTuple):
    name: str
    treatment: Treatment


class GraphClassifier:
    """Collects what Inductor would do with the nodes of every graph that its back ends are given."""

    def __init__(self) -> None:
        self._groups: dict[_GroupKey, ClassifiedNodes] = {}
        self._counts: dict[str, Counter[tuple[_GroupKey, str]]] = {}
        """By mode, then by group and direction."""
        self.mode = ""
        """The mode that is being traced."""

    def backend(self) -> Callable[..., object]:
        """Make a back end. The nodes of the present mode are counted afresh."""
        self._counts.pop(self.mode, None)
        table = {operator: self._watched(operator, rule) for operator, rule in decomposition_table().items()}
        capture = private_api("torch._dynamo.backends.common:aot_autograd", FEATURE)(
            fw_compiler=_uncompiled,
            inference_compiler=self._on_inference,
            partition_fn=self._on_joint,
            decompositions=table,
            keep_inference_input_mutations=True,
        )

        def classify(graph: GraphModule, inputs: Sequence[object]) -> object:
            with private_api("torch._dispatch.python:enable_python_dispatcher", FEATURE)():
                capture(graph, inputs)
            # The model goes on through Dynamo's own graph: some of Inductor's primitives cannot run eagerly.
            return graph.forward

        return classify

    def nodes(self) -> list[ClassifiedNodes]:
        """List the nodes met so far, in one group for each operator, status and reason."""
        for group in self._groups.values():
            group.uses = []
        for mode, counts in self._counts.items():
            for (key, direction), count in sorted(counts.items()):
                self._groups[key].uses.append(NodeCount(mode=mode, graph=direction, count=count))
        return [self._groups[key] for key in sorted(self._groups)]

    def _watched(self, operator: TorchOperator, rule: Callable[..., object]) -> Callable[..., object]:
        def decompose(*args: object, **kwargs: object) -> object:
            result = rule(*args, **kwargs)
            # A rule may decline, and leave the operator in the graph.
            if result is not NotImplemented:
                self._add_group(operator, Treatment(InductorStatus.DECOMPOSED, "table"))
            return result

        return decompose

    def _on_inference(self, graph: GraphModule, inputs: object) -> object:
        self._judge_graph(graph, "forward")
        return _uncompiled(graph, inputs)

    def _on_joint(
        self, joint: GraphModule, inputs: object, **options: object
    ) -> tuple[GraphModule, GraphModule]:
        partition = private_api("torch._functorch.partitioners:default_partition", FEATURE)
        forward, backward = partition(joint, inputs, **options)
        self._judge_graph(forward, "forward")
        self._judge_graph(backward, "backward")
        return forward, backward

    def _judge_graph(self, module: GraphModule, direction: str) -> None:
        for node in module.graph.nodes:
            if node.op == "call_function":
                self._judge_node(node, direction)
            elif node.op == "get_attr":
                body = getattr(module, node.target, None)
                if isinstance(body, GraphModule):
                    self._judge_graph(body, direction)

    def _judge_node(self, node: Node, direction: str) -> None:
        operator = _operator_of(node)
        if operator is None:
            return
        key = self._add_group(operator, node_treatment(node, operator))
        self._counts.setdefault(self.mode, Counter())[key, direction] += 1
        group = self._groups[key]
        if group.status is not InductorStatus.LOWERED:
            place = node_place(node)
            if place is not None and place not in group.places:
                group.places.append(place)

    def _add_group(self, operator: TorchOperator, treatment: Treatment) -> _GroupKey:
        key = _GroupKey(name_of(operator), treatment)
        if key not in self._groups:
            self._groups[key] = ClassifiedNodes(
                name=key.name, status=treatment.status, reason=treatment.reason, schema=schema_text(operator)
            )
        return key


def _operator_of(node: Node) -> TorchOperator | None:
    target: object = node.target
    wrapper = getattr(target, "__name__", "")
    if wrapper in _WRAPPERS:
        target = node.args[_WRAPPERS[wrapper]]
    if not is_operator(target):
        return None
    return cast("TorchOperator", target)


def _uncompiled(graph: GraphModule, inputs: object) -> object:
    """Hand a graph back as AOTAutograd expects a compiler's result. It is never run."""
    return private_api("torch._functorch.aot_autograd:make_boxed_func", FEATURE)(graph)
