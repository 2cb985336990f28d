"""What Inductor does with each operator, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..formats.compile_jobs import ClassifiedName, ClassifiedNodes
from ..formats.messages import as_message
from ..formats.op_registry import InductorStatus, InductorVerdict, NodeGroup
from .portable import Portable

_IMPLICIT = "By default Inductor calls the eager kernel, unfused; with implicit_fallbacks=False it raises."
ADVICE = {
    InductorStatus.DECOMPOSED: "Nothing to do: it is rewritten into other operators before Inductor sees it.",
    InductorStatus.LOWERED: "Nothing to do: Inductor has a lowering for it.",
    InductorStatus.FALLBACK: (
        "Inductor calls the eager kernel on purpose, and fuses nothing across it. "
        "If that is slow here, express it in operators that are lowered."
    ),
    InductorStatus.MISSING_WITH_DECOMPOSITION: (
        f"{_IMPLICIT} A decomposition exists, but not in Inductor's table: add it with "
        "torch._inductor.decomposition.decompositions.update(torch._decomp.get_decompositions([op]))."
    ),
    InductorStatus.MISSING_WITHOUT_DECOMPOSITION: (
        f"{_IMPLICIT} "
        "Register a decomposition (torch._inductor.decomposition.register_decomposition) or a lowering, "
        "or accept the eager kernel with torch._inductor.lowering.make_fallback(op)."
    ),
    InductorStatus.UNKNOWN: (
        "It has no kernel here: it is TorchScript's alone, or its extension is not in `imports`."
    ),
}
_TENSOR_TYPE_ADVICE = (
    "Inductor generates no code for complex, sparse or meta tensors, so it calls the eager kernel here. "
    "To fuse it, compute on dense real tensors, for example through torch.view_as_real."
)
_NOT_REACHED_ADVICE = (
    "It is in none of the compiled graphs, so Inductor never meets it: another operator's kernel calls it, "
    "tracing removes it, or a graph break leaves its code uncompiled."
)


def judge(
    nodes: Iterable[ClassifiedNodes | Mapping[str, object]],
    names: Mapping[str, ClassifiedName | Mapping[str, object]],
    portable: Portable,
    *,
    eager_only: Iterable[str] = (),
) -> dict[str, InductorVerdict]:
    """Give one verdict for each operator, from the probe's answers. Nodes overrule names.

    `eager_only` are the operators that matter only if a graph holds them.
    """
    undeclared = set(eager_only)
    verdicts = {
        name: _verdict_by_name(as_message(ClassifiedName, classified), is_eager_only=name in undeclared)
        for name, classified in names.items()
    }
    groups: dict[str, list[NodeGroup]] = {}
    for raw in nodes:
        node = as_message(ClassifiedNodes, raw)
        places = [portable.frame(place) for place in node.places]
        group = NodeGroup(status=node.status, reason=node.reason, graphs=node.uses, places=places)
        groups.setdefault(node.name, []).append(group)
    for name, found in groups.items():
        verdicts[name] = _verdict_by_graph(found)
    return verdicts


def _verdict_by_name(classified: ClassifiedName, *, is_eager_only: bool) -> InductorVerdict:
    advice = ADVICE[classified.status]
    if is_eager_only and classified.status not in (InductorStatus.DECOMPOSED, InductorStatus.LOWERED):
        advice = _NOT_REACHED_ADVICE
    return InductorVerdict(status=classified.status, reason=classified.reason, basis="name", advice=advice)


def _verdict_by_graph(groups: list[NodeGroup]) -> InductorVerdict:
    worst = max(groups, key=lambda group: list(InductorStatus).index(group.status))
    advice = ADVICE[worst.status]
    if worst.reason == "tensor_type":
        advice = _TENSOR_TYPE_ADVICE
    return InductorVerdict(
        status=worst.status, reason=worst.reason, basis="graph", advice=advice, uses=groups
    )
