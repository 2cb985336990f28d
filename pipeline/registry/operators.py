"""What Inductor does with each operator, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..formats.op_registry import InductorStatus, InductorVerdict, NodeCount, NodeGroup
from .portable import Portable

Status = InductorStatus
Verdict = InductorVerdict

_IMPLICIT = "By default Inductor calls the eager kernel, unfused; with implicit_fallbacks=False it raises. "
ADVICE = {
    Status.DECOMPOSED: "Nothing to do: it is rewritten into other operators before Inductor sees it.",
    Status.LOWERED: "Nothing to do: Inductor has a lowering for it.",
    Status.FALLBACK: (
        "Inductor calls the eager kernel on purpose, and fuses nothing across it. "
        "If that is slow here, express it in operators that are lowered."
    ),
    Status.MISSING_WITH_DECOMPOSITION: _IMPLICIT
    + (
        "A decomposition exists, but not in Inductor's table: add it with "
        "torch._inductor.decomposition.decompositions.update(torch._decomp.get_decompositions([op]))."
    ),
    Status.MISSING_WITHOUT_DECOMPOSITION: _IMPLICIT
    + (
        "Register a decomposition (torch._inductor.decomposition.register_decomposition) or a lowering, "
        "or accept the eager kernel with torch._inductor.lowering.make_fallback(op)."
    ),
    Status.UNKNOWN: "It has no kernel here: it is TorchScript's alone, or its extension is not in `imports`.",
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
    nodes: Iterable[Mapping[str, Any]],
    names: Mapping[str, Mapping[str, Any]],
    portable: Portable,
    *,
    eager_only: Iterable[str] = (),
) -> dict[str, Verdict]:
    """One verdict for each operator, from the probe's answers. Nodes overrule names.

    `eager_only` are the operators that matter only if a graph holds them.
    """
    quiet, verdicts = set(eager_only), {}
    for name, raw in names.items():
        status = Status(raw["status"])
        is_moot = name in quiet and status not in (Status.DECOMPOSED, Status.LOWERED)
        advice = _NOT_REACHED_ADVICE if is_moot else ADVICE[status]
        verdicts[name] = Verdict(status=status, reason=raw["reason"], basis="name", advice=advice)
    uses: dict[str, list[NodeGroup]] = {}
    for node in nodes:
        places = [portable.frame(place) for place in node["places"]]
        graphs = [NodeCount(**count) for count in node["uses"]]
        use = NodeGroup(status=Status(node["status"]), reason=node["reason"], graphs=graphs, places=places)
        uses.setdefault(node["name"], []).append(use)
    for name, found in uses.items():
        worst = max(found, key=lambda use: list(Status).index(use.status))
        advice = _TENSOR_TYPE_ADVICE if worst.reason == "tensor_type" else ADVICE[worst.status]
        verdicts[name] = Verdict(
            status=worst.status, reason=worst.reason, basis="graph", advice=advice, uses=found
        )
    return verdicts
