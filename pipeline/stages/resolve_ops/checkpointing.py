"""What to ask the probe about checkpointing, and what its answer means for the user."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ... import ops
from ...wording import byte_size, count, listing
from .schema import CheckpointSettings
from .uses import declared_uses

_KEY = "resolve_ops.checkpoint"
_FLOP_UNITS = (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3))
_FIGURES = ("blocks", "example", "step_flops", "budget", "plans", "frontier", "seen")


@dataclass
class Findings:
    record: dict[str, Any]
    """The `checkpoint` section of ops.json."""
    summary: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def checkpoint_request(
    settings: CheckpointSettings, saved: ops.Resolution, policy: str
) -> dict[str, Any] | None:
    """`None` if there is nothing to measure."""
    budget = ops.Budget() if settings.budget is None else ops.parse_budget(settings.budget, f"{_KEY}.budget")
    if not settings.measure or not (saved.matches or settings.budget or settings.modules):
        return None
    return {
        "modules": settings.modules,
        "policy": policy,
        "entries": [[each.name for each in match.operators] for match in saved.matches],
        "budget": budget.bytes,
        "budget_share": budget.share,
    }


def interpret(
    settings: CheckpointSettings,
    saved: ops.Resolution,
    study: Mapping[str, Any] | None,
    called: Collection[str],
) -> Findings:
    save_ops = [
        {"name": use.name, "origins": [asdict(each) for each in use.origins]}
        for use in declared_uses(saved).values()
    ]
    findings = Findings({"save_ops": save_ops, "measured": False})
    if study is None or "error" in study:
        _not_measured(findings, settings, study)
        return findings
    plans = {name: {"operators": [], **plan} for name, plan in study["plans"].items()}
    findings.record.update({key: study[key] for key in _FIGURES}, measured=True, plans=plans)
    if "list" in plans:
        plans["list"]["operators"] = [each["name"] for each in save_ops]
        _judge_list(findings, plans, study["seen"])
    if plans["full"]["gradients_equal"] is False:
        findings.warnings.append(
            "checkpointing changes this model's gradients even with nothing saved: "
            "its blocks keep state between calls, or are not deterministic"
        )
    _flag_dead(findings, settings, saved, study, called)
    if "proposal" in plans:
        _report_proposal(findings, plans, study["budget"])
    return findings


def _not_measured(findings: Findings, settings: CheckpointSettings, study: Mapping[str, Any] | None) -> None:
    if study is not None:
        reason = f"{listing(study['blocks'], 3)} cannot be checkpointed: {study['error']}"
    elif not settings.measure:
        reason = f"{_KEY}.measure is false"
    else:
        asked = findings.record["save_ops"] or settings.budget or settings.modules
        reason = "the variant has no model" if asked else "there is no save list and no budget"
    findings.record["reason"] = reason
    if number := len(findings.record["save_ops"]):
        findings.summary.append(f"a save list of {number}, not measured")
    if settings.budget is not None or (settings.fail_on_dead and number):
        findings.failures.append(f"{_KEY} needs a measurement, but {reason}")
    elif study is not None:
        findings.warnings.append(f"checkpointing is not measured: {reason}. Choose others in {_KEY}.modules.")


def _judge_list(findings: Findings, plans: Mapping[str, Any], seen: list[Mapping[str, Any]]) -> None:
    plan = plans["list"]
    culprits = [row["name"] for row in seen if row["overwritten"] and row["name"] in plan["operators"]]
    names = listing(map(ops.dotted_name, culprits)) if culprits else ""
    fix = names and f" Remove {names}, whose output is changed in place."
    if "error" in plan:
        findings.failures.append(f"variant.save_ops: training fails under this list: {plan['error']}.{fix}")
        return
    findings.summary.append(f"the save list {_cost(plan, plans)}")
    if plan["gradients_equal"] is False and plans["full"]["gradients_equal"]:
        usual = " The usual cause is a saved operator that draws random numbers, or that works in place."
        findings.failures.append(
            "variant.save_ops: gradients under this list differ from those without checkpointing."
            + (fix or usual)
        )


def _cost(plan: Mapping[str, Any], plans: Mapping[str, Any]) -> str:
    kept = f"keeps {byte_size(plan['bytes_kept'])} of {byte_size(plans['none']['bytes_kept'])}"
    most = plans["full"]["flops_recomputed"]
    if not most:
        return kept
    unit, size = next(((unit, size) for unit, size in _FLOP_UNITS if most >= size), ("", 1))
    return f"{kept} and recomputes {plan['flops_recomputed'] / size:.3g} of {most / size:.3g} {unit}FLOP"


def _flag_dead(
    findings: Findings,
    settings: CheckpointSettings,
    saved: ops.Resolution,
    study: Mapping[str, Any],
    called: Collection[str],
) -> None:
    seen = [row["name"] for row in sorted(study["seen"], key=lambda row: (-row["flops"], -row["bytes"]))]
    dead = ops.find_dead_entries(saved.matches, seen, study["relatives"], called)
    findings.record["dead"] = [
        {"entry": each.entry.text, "origin": each.entry.place, "reason": each.reason, "instead": each.instead}
        for each in dead
    ]
    (findings.failures if settings.fail_on_dead else findings.warnings).extend(map(str, dead))
    if dead:
        findings.summary.append(count(len(dead), "dead entry", "dead entries"))


def _report_proposal(findings: Findings, plans: Mapping[str, Any], budget: int) -> None:
    plan = plans["proposal"]
    names = ", ".join(map(ops.dotted_name, plan["operators"]))
    plan["fits"] = plan["bytes_kept"] <= budget
    findings.summary.append(f"within {byte_size(budget)}, save [{names}], which {_cost(plan, plans)}")
    if not plan["fits"]:
        findings.failures.append(
            f"{_KEY}.budget: no list fits in {byte_size(budget)}; "
            f"the best keeps {byte_size(plan['bytes_kept'])}"
        )
    elif plans["none"]["bytes_kept"] <= budget:
        findings.warnings.append(
            f"{_KEY}.budget: the blocks fit in {byte_size(budget)} without checkpointing"
        )
