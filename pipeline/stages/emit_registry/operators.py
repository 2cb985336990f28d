"""Write `op_registry.json` and `missing_ops.txt`, and hold the gate on missing operators."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from ... import files
from ...ops import dotted_name
from ...registry import Status, Verdict, judge
from ...wording import count, listing
from ..merge_selective.schema import MergeSelectiveResult, SelectedOperator
from ..protocol import StageContext
from ..resolve_ops.declared import resolve_declared
from ..resolve_ops.schema import OperatorUse, ResolveOpsResult
from ..resolve_ops.uses import declared_uses
from .report import Report, portable_for
from .schema import EmitRegistrySettings

_FLAGS = ("is_root_operator", "is_used_for_training", "include_all_overloads")


@dataclass(frozen=True)
class Wanted:
    """The operators that the earlier stages name; without `resolve_ops`, those of `variant.ops`."""

    used: dict[str, OperatorUse]
    selected: dict[str, SelectedOperator]
    selects_all: bool

    @classmethod
    def of(cls, context: StageContext) -> Wanted:
        if resolved := context.result(ResolveOpsResult):
            used = {each.name: each for each in resolved.operators}
        else:
            used = declared_uses(resolve_declared(context).shipped)
        selection = context.result(MergeSelectiveResult) or MergeSelectiveResult()
        return cls(used, {each.name: each for each in selection.operators}, selection.include_all_operators)

    def names(self) -> dict[str, bool]:
        """Each name, and whether it stands for all its overloads."""
        whole = {name: each.include_all_overloads for name, each in self.selected.items()}
        return dict.fromkeys(self.used, False) | whole

    def selection_of(self, name: str) -> SelectedOperator | None:
        packet = self.selected.get(name.partition(".")[0])
        return self.selected.get(name) or (packet if packet and packet.include_all_overloads else None)

    def is_declared(self, name: str) -> bool:
        """Whether the user asked for it, as opposed to the model calling it."""
        if use := self.used.get(name):
            return any(origin.kind in ("config", "file") for origin in use.origins)
        return False


def emit_operators(
    survey: dict[str, Any],
    wanted: Wanted,
    settings: EmitRegistrySettings,
    context: StageContext,
    report: Report,
) -> list[str]:
    """The missing operators."""
    nodes, names = survey.get("nodes", []), survey.get("names", {})
    eager_only = [name for name in wanted.used if not wanted.is_declared(name)]
    verdicts = judge(nodes, names, portable_for(context), eager_only=eager_only)
    schemas = {name: raw["schema"] for name, raw in names.items()} | {
        raw["name"]: raw["schema"] for raw in nodes
    }
    listed = sorted(verdicts if settings.classify else wanted.names())
    # An operator that only a kernel or another model calls never reaches this model's Inductor.
    missing = [
        dotted_name(name)
        for name, verdict in sorted(verdicts.items())
        if verdict.status.is_missing and (verdict.basis == "graph" or wanted.is_declared(name))
    ]
    document = {
        "format": 1,
        "include_all_operators": wanted.selects_all,
        "missing": missing,
        "operators": [_record(name, schemas.get(name), verdicts.get(name), wanted) for name in listed],
    }
    files.write_json(context.out / "op_registry.json", document)
    files.write_text(context.out / "missing_ops.txt", "".join(f"{name}\n" for name in missing))
    if listed:
        report.findings.append(_summary(len(listed), verdicts, missing))
    if settings.max_missing_ops is not None:
        _gate(missing, settings.max_missing_ops, survey, report)
    return missing


def _record(name: str, schema: str | None, verdict: Verdict | None, wanted: Wanted) -> dict[str, Any]:
    use, selected = wanted.used.get(name), wanted.selection_of(name)
    origins = [asdict(origin) for origin in use.origins] if use else []
    if selected and not use:
        origins += [{"kind": "selection", "name": label} for label in selected.inputs]
    if verdict and verdict.basis == "graph" and not use:
        origins.append({"kind": "graph", "name": "torch.compile"})
    return {
        "name": name,
        "schema": schema or (use and use.schema) or None,
        "origins": origins,
        "selection": selected and {flag: getattr(selected, flag) for flag in _FLAGS},
        "inductor": verdict and asdict(verdict),
    }


def _summary(total: int, verdicts: dict[str, Verdict], missing: list[str]) -> str:
    if not verdicts:
        return f"{count(total, 'operator')}, not classified"
    fallbacks = sum(each.status is Status.FALLBACK and each.basis == "graph" for each in verdicts.values())
    parts = [count(total, "operator"), *([count(fallbacks, "fallback")] if fallbacks else [])]
    absent = f"{len(missing)} missing from Inductor ({listing(missing, 3)})" if missing else "none missing"
    return ", ".join([*parts, absent])


def _gate(missing: list[str], most: int, survey: dict[str, Any], report: Report) -> None:
    gate = f"emit_registry.max_missing_ops={most}"
    if len(missing) > most:
        report.failures.append(
            f"{count(len(missing), 'missing operator')}, above {gate}: {listing(missing, 20)}"
        )
    elif survey.get("errors") or survey.get("stopped"):
        report.failures.append(f"{gate} cannot be confirmed, as the trace is incomplete")
    elif not survey:
        report.warnings.append(f"{gate} is set, but the variant has neither a model nor operators")
