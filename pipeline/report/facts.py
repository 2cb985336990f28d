"""Each part of a run as JSON values by name: the form in which two runs are compared."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .folders import Run
from .formats import Breaks, Checkpoint, Patches
from .operators import Operator, join_operators
from .phrases import fold_modules

Facts = dict[str, Any]


def of_outcome(run: Run) -> Facts:
    """Whether a stage was built or cached makes no difference."""
    facts = {"error": run.record["error"].partition("\n")[0]} if run.record["error"] else {}
    for name, stage in run.record["stages"].items():
        plain = "ok" if stage["status"] in ("built", "cached") else stage["status"]
        facts[name] = f"failed: {stage['reason']}" if plain == "failed" else plain
    return facts


def of_config(config: Any) -> Facts:
    """By dotted key. A list is one value."""
    return dict(_leaves(_as_json(config)))


def _as_json(value: Any) -> Any:
    """YAML also has dates, infinities and keys that are not text."""
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if value is None or is_number else str(value)


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict) or not value:
        yield key, value
        return
    for name, item in value.items():
        part = json.dumps(name) if "." in name else name
        yield from _leaves(item, f"{key}.{part}" if key else part)


def of_inputs(run: Run) -> Facts:
    return {name: each["sha256"] for name, each in sorted(run.record["inputs"].items())}


def of_outputs(run: Run, other: Run) -> Facts:
    """Every file of the stages that wrote some in both runs, so that no change goes unmentioned."""
    shared = {name for name, stage in other.record["stages"].items() if stage["outputs"]}
    stages = {name: stage["outputs"] for name, stage in run.record["stages"].items() if name in shared}
    return {f"{name}/{path}": digest for name, paths in stages.items() for path, digest in paths.items()}


def of_operators(run: Run, stages: set[str]) -> Facts:
    selection = run.selection if "merge_selective" in stages else None
    operators = join_operators(
        run.ops if "resolve_ops" in stages else None,
        selection,
        run.registry if "emit_registry" in stages else None,
    )
    everything: Facts = {"all operators": {}} if selection and selection["include_all_operators"] else {}
    return everything | {name: _operator(each) for name, each in operators.items()}


def _operator(operator: Operator) -> Facts:
    return {
        "root": operator.root,
        "modes": operator.modes,
        "dtypes": operator.use["dtypes"] if operator.use else [],
        "selected": operator.flags is not None,
        "selection_flags": operator.flags or [],
        "inductor": operator.verdict and operator.verdict["status"],
        "needed_by": operator.origins(),
    }


def of_patches(document: Patches) -> Facts:
    ranks: dict[str, int] = {}
    entries = []
    for each in document["patches"]:
        facts: Facts = {"status": each["status"], "when": each["when"], "reached": each["reached"]}
        if each["kind"] == "wrap" and each["status"] not in ("inactive", "failed"):
            # The wrappers of one target do not commute.
            facts["wrapper_number"] = ranks[each["target"]] = ranks.get(each["target"], 0) + 1
        how = "wrapped by" if each["kind"] == "wrap" else "replaced by"
        entries.append((f"{each['target']} {how} {each['patch']}", facts))
    return _numbered(entries)


def of_checkpoint(study: Checkpoint) -> Facts:
    facts: Facts = {"save_ops": [each["name"] for each in study["save_ops"]]}
    if "blocks" in study:
        facts["blocks"] = fold_modules(study["blocks"])
    for name, plan in study.get("plans", {}).items():
        keys = ("bytes_kept", "flops_recomputed", "gradients_equal", "error")
        # The operators of the other plans are none, or the save list.
        wanted = (*keys, "operators") if name == "proposal" else keys
        facts[name] = {key: value for key, value in plan.items() if key in wanted}
    return facts


def of_breaks(document: Breaks) -> Facts:
    """A break is known by its line's text, so that it stays the same break when code above it moves."""
    entries = []
    for each in document["breaks"]:
        file = (each["file"] or "an unknown file").removeprefix("merge_patches/overlay/")
        name = f"{each['type']} in {each['function']} of {file}: {each['source']}"
        entries.append((name, {"id": each["id"], "modes": each["modes"], "line": each["line"]}))
    return _numbered(entries)


def _numbered(entries: Iterable[tuple[str, Facts]]) -> Facts:
    """Two entries of one name stay two."""
    facts: Facts = {}
    seen: dict[str, int] = {}
    for name, entry in entries:
        seen[name] = seen.get(name, 0) + 1
        facts[name if seen[name] == 1 else f"{name} (#{seen[name]})"] = entry
    return facts
