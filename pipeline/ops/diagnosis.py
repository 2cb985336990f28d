"""Why a name means no operator, and what was probably meant."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..formats.catalog import Operator
from ..wording import listing
from .catalog import Catalog
from .matcher import is_scripted_default, match_operators, split_name
from .names import parse_name

Cause = Literal["syntax", "spelling", "overload", "version", "extension"]

_PYTHON_CALL = re.compile(r"(?:torch|F|nn|Tensor)\.(?!_?ops\.)(?:\w+\.)*(\w+)")
_TORCH_NAMESPACES = ("aten", "prim", "prims", "quantized", "higher_order", "c10d", "_c10d_functional")


@dataclass(frozen=True)
class Diagnosis:
    """The likely cause of a bad name, and how to mend it."""

    cause: Cause
    message: str
    fix: str
    nearest: str | None = None
    """The nearest real name, below `torch.ops`."""


def diagnose(text: str, catalog: Catalog) -> Diagnosis:
    """Explain why a name matches nothing in the catalog."""
    call = _PYTHON_CALL.fullmatch(text.strip())
    if call and catalog.overloads(f"aten::{call[1]}"):
        return _did_you_mean("syntax", f"'{text}' is a Python function, not an operator", f"aten.{call[1]}")
    name = parse_name(text)
    if name is None:
        return _malformed(text, catalog)
    if text in catalog.namespaces:
        return _did_you_mean("syntax", f"'{text}' is a namespace, not an operator", f"{text}.*")
    lowered = parse_name(text.lower())
    if lowered and match_operators(lowered, catalog):
        return _did_you_mean("spelling", f"no operator '{text}': names are case-sensitive", text.lower())
    namespace, base, overload = split_name(name, catalog)
    if catalog.overloads(f"{namespace}::{base}"):
        return _bad_overload(text, f"{namespace}::{base}", overload or "default", catalog)
    subject = f"no operator '{text}'"
    if name.is_pattern:
        subject = f"the pattern '{text}' matches no operator"
    if namespace in catalog.namespaces:
        return _bad_base(subject, namespace, base, overload, catalog)
    return _bad_namespace(subject, namespace, base, overload, catalog)


def _did_you_mean(cause: Cause, message: str, nearest: str) -> Diagnosis:
    return Diagnosis(cause, message, f"Did you mean '{nearest}'?", nearest)


def _malformed(text: str, catalog: Catalog) -> Diagnosis:
    message = f"'{text[:100]}' is not an operator's name"
    words = [word for word in re.findall(r"\w+", text[:200]) if word not in ("torch", "ops")]
    if len(words) > 1 and catalog.overloads(f"{words[0]}::{words[1]}"):
        overload = words[2] if len(words) > 2 else None
        return _did_you_mean("syntax", message, _respell(words[0], words[1], overload, catalog))
    return Diagnosis("syntax", message, "Write namespace.name.overload, such as aten.mm.default.")


def _bad_overload(text: str, packet: str, overload: str, catalog: Catalog) -> Diagnosis:
    real = catalog.tensor_overloads(packet) or catalog.overloads(packet)
    default = catalog.get(packet)
    if overload == "default" and default is not None and is_scripted_default(default, catalog):
        message = f"'{text}' is TorchScript's {default.schema}, which no tensor operation reaches"
        return _did_you_mean("overload", message, _pick(real).dotted)
    names = [operator.overload for operator in real]
    message = (
        f"no operator '{text}': in torch {catalog.torch_version} the overloads of "
        f"{packet.replace('::', '.')} are {listing(names, 12)}"
    )
    close = _closest(overload, names)
    meant = _pick(real, close).dotted
    if close and _is_typo(overload, close):
        return _did_you_mean("spelling", message, meant)
    return _did_you_mean("version", message, meant)


def _pick(operators: list[Operator], overload: str | None = None) -> Operator:
    """Choose the overload of that name, or else the one that a plain call with tensors reaches."""
    for wanted in (overload, "default", "Tensor"):
        for operator in operators:
            if operator.overload == wanted:
                return operator
    # The first that does not write to an argument, if there is one.
    return min(operators, key=lambda operator: "(a!)" in operator.schema)


def _bad_base(subject: str, namespace: str, base: str, overload: str | None, catalog: Catalog) -> Diagnosis:
    close = _closest(base, catalog.bases(namespace))
    if close and _is_typo(base, close):
        nearest = _respell(namespace, close, overload, catalog)
        return _did_you_mean("spelling", f"{subject}: probably a spelling mistake", nearest)
    if homes := _namespaces_with(base, catalog):
        home = "aten" if "aten" in homes else homes[0]
        nearest = _respell(home, base, overload, catalog)
        return _did_you_mean("spelling", f"{subject}: probably the wrong namespace", nearest)
    owner = f"the library that registers '{namespace}'"
    if namespace in _TORCH_NAMESPACES:
        owner = "torch"
    message = f"{subject} in torch {catalog.torch_version}: probably it belongs to another version of {owner}"
    fix = "If it may be absent, add it to `optional_ops`."
    if close is None:
        return Diagnosis("version", message, fix)
    nearest = _respell(namespace, close, overload, catalog)
    return Diagnosis("version", message, f"The nearest name is '{nearest}'. {fix}", nearest)


def _bad_namespace(
    subject: str, namespace: str, base: str, overload: str | None, catalog: Catalog
) -> Diagnosis:
    homes = catalog.namespaces if "*" in base else _namespaces_with(base, catalog)
    close = _closest(namespace, homes)
    if close and _is_typo(namespace, close):
        nearest = _respell(close, base, overload, catalog)
        return _did_you_mean("spelling", f"{subject}: probably a spelling mistake", nearest)
    message = f"{subject}: nothing has registered the namespace '{namespace}', probably a missing extension"
    fix = "Add the module that registers it to `imports`, or the name to `optional_ops` if it may be absent."
    if "aten" not in homes or "*" in base:
        return Diagnosis("extension", message, fix)
    nearest = _respell("aten", base, overload, catalog)
    return Diagnosis("extension", message, f"{fix} The nearest name is '{nearest}'.", nearest)


def _namespaces_with(base: str, catalog: Catalog) -> list[str]:
    return [namespace for namespace in catalog.namespaces if catalog.overloads(f"{namespace}::{base}")]


def _respell(namespace: str, base: str, overload: str | None, catalog: Catalog) -> str:
    """Write a name that resolves, with the overload as written if the packet has it."""
    packet = f"{namespace}::{base}"
    real = catalog.tensor_overloads(packet) or catalog.overloads(packet)
    if overload is None or not real:
        return f"{namespace}.{base}"
    return _pick(real, overload).dotted


def _closest(word: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.lower(): choice for choice in choices}
    word = word.lower().strip("*")[:100]
    matches = difflib.get_close_matches(word, by_folded, n=10, cutoff=0.5)
    if not matches:
        return None
    # difflib rates a swap of two letters poorly in a short name, so its best few are ranked again.
    return by_folded[min(matches, key=lambda match: min(_distance(word, match), 3))]


def _is_typo(word: str, meant: str) -> bool:
    word, meant = word.lower().strip("*")[:100], meant.lower()
    # `_scaled_mm_v3` beside `_scaled_mm_v2` is a newer operator.
    if word != meant and re.sub(r"_v\d+$", "", word) == re.sub(r"_v\d+$", "", meant):
        return False
    allowed = 1 if len(meant) < 6 else 2
    return _distance(word, meant) <= allowed


def _distance(a: str, b: str) -> int:
    """Count the letters that must be inserted, dropped, replaced or swapped to turn `a` into `b`."""
    rows = [list(range(len(b) + 1))]
    for i in range(1, len(a) + 1):
        row = [i]
        for j in range(1, len(b) + 1):
            costs = [rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + 1]
            if a[i - 1] == b[j - 1]:
                costs.append(rows[-1][j - 1])
            if i > 1 and j > 1 and a[i - 1] == b[j - 2] and a[i - 2] == b[j - 1]:
                costs.append(rows[-2][j - 2] + 1)
            row.append(min(costs))
        rows.append(row)
    return rows[-1][-1]
