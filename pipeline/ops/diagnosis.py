"""Why a name means no operator, and what was probably meant."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..wording import listing
from .catalog import Catalog, Operator
from .matching import is_decoy, match, split
from .spelling import parse

Cause = Literal["syntax", "spelling", "overload", "version", "extension"]

_PYTHON_CALL = re.compile(r"(?:torch|F|nn|Tensor)\.(?!_?ops\.)(?:\w+\.)*(\w+)")
_TORCH_NAMESPACES = ("aten", "prim", "prims", "quantized", "higher_order", "c10d", "_c10d_functional")


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    message: str
    fix: str
    nearest: str | None = None
    """The nearest real name, below `torch.ops`."""


def diagnose(text: str, catalog: Catalog) -> Diagnosis:
    """For a name that matches nothing in the catalog."""
    if (call := _PYTHON_CALL.fullmatch(text.strip())) and catalog.overloads(f"aten::{call[1]}"):
        return _did_you_mean("syntax", f"'{text}' is a Python function, not an operator", f"aten.{call[1]}")
    if (spelling := parse(text)) is None:
        return _malformed(text, catalog)
    if text in catalog.namespaces:
        return _did_you_mean("syntax", f"'{text}' is a namespace, not an operator", f"{text}.*")
    if (lowered := parse(text.lower())) and match(lowered, catalog):
        return _did_you_mean("spelling", f"no operator '{text}': names are case-sensitive", text.lower())
    namespace, base, overload = split(spelling, catalog)
    if catalog.overloads(f"{namespace}::{base}"):
        return _bad_overload(text, f"{namespace}::{base}", overload or "default", catalog)
    subject = f"the pattern '{text}' matches no operator" if spelling.is_pattern else f"no operator '{text}'"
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
    usual, default = _usual(real), catalog.get(packet)
    if overload == "default" and default is not None and is_decoy(default, catalog):
        message = f"'{text}' is TorchScript's {default.schema}, which no tensor operation reaches"
        return _did_you_mean("overload", message, usual.dotted)
    names = [each.overload for each in real]
    close = _closest(overload, names)
    meant = next((each for each in real if each.overload == close), usual)
    message = (
        f"no operator '{text}': in torch {catalog.torch_version} the overloads of "
        f"{packet.replace('::', '.')} are {listing(names, 12)}"
    )
    return _did_you_mean(
        "spelling" if close and _is_typo(overload, close) else "version", message, meant.dotted
    )


def _usual(overloads: list[Operator]) -> Operator:
    """The overload that a plain call with tensors reaches."""
    return min(
        overloads,
        key=lambda each: (each.overload != "default", each.overload != "Tensor", "(a!)" in each.schema),
    )


def _bad_base(subject: str, namespace: str, base: str, overload: str | None, catalog: Catalog) -> Diagnosis:
    close = _closest(base, catalog.bases(namespace))
    if close and _is_typo(base, close):
        nearest = _respell(namespace, close, overload, catalog)
        return _did_you_mean("spelling", f"{subject}: probably a spelling mistake", nearest)
    if homes := [each for each in catalog.namespaces if catalog.overloads(f"{each}::{base}")]:
        nearest = _respell("aten" if "aten" in homes else homes[0], base, overload, catalog)
        return _did_you_mean("spelling", f"{subject}: probably the wrong namespace", nearest)
    owner = "torch" if namespace in _TORCH_NAMESPACES else f"the library that registers '{namespace}'"
    message = f"{subject} in torch {catalog.torch_version}: probably it belongs to another version of {owner}"
    fix = "If it may be absent, add it to `optional_ops`."
    if close is None:
        return Diagnosis("version", message, fix)
    nearest = _respell(namespace, close, overload, catalog)
    return Diagnosis("version", message, f"The nearest name is '{nearest}'. {fix}", nearest)


def _bad_namespace(
    subject: str, namespace: str, base: str, overload: str | None, catalog: Catalog
) -> Diagnosis:
    homes = [each for each in catalog.namespaces if "*" in base or catalog.overloads(f"{each}::{base}")]
    if (close := _closest(namespace, homes)) and _is_typo(namespace, close):
        nearest = _respell(close, base, overload, catalog)
        return _did_you_mean("spelling", f"{subject}: probably a spelling mistake", nearest)
    message = f"{subject}: nothing has registered the namespace '{namespace}', probably a missing extension"
    fix = "Add the module that registers it to `imports`, or the name to `optional_ops` if it may be absent."
    if "aten" not in homes or "*" in base:
        return Diagnosis("extension", message, fix)
    nearest = _respell("aten", base, overload, catalog)
    return Diagnosis("extension", message, f"{fix} The nearest name is '{nearest}'.", nearest)


def _respell(namespace: str, base: str, overload: str | None, catalog: Catalog) -> str:
    """A name that resolves, with the overload as written if the packet has it."""
    packet = f"{namespace}::{base}"
    real = catalog.tensor_overloads(packet) or catalog.overloads(packet)
    if overload is None or not real:
        return f"{namespace}.{base}"
    return next((each for each in real if each.overload == overload), _usual(real)).dotted


def _closest(word: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.lower(): choice for choice in choices}
    word = word.lower().strip("*")[:100]
    # difflib rates a swap of two letters poorly in a short name, so its best few are ranked again.
    matches = difflib.get_close_matches(word, by_folded, n=10, cutoff=0.5)
    return by_folded[min(matches, key=lambda each: min(_distance(word, each), 3))] if matches else None


def _is_typo(word: str, meant: str) -> bool:
    word, meant = word.lower().strip("*")[:100], meant.lower()
    # `_scaled_mm_v3` beside `_scaled_mm_v2` is a newer operator.
    if word != meant and re.sub(r"_v\d+$", "", word) == re.sub(r"_v\d+$", "", meant):
        return False
    return _distance(word, meant) <= (1 if len(meant) < 6 else 2)


def _distance(a: str, b: str) -> int:
    """Letters inserted, dropped, replaced or swapped."""
    rows = [list(range(len(b) + 1))]
    for i in range(1, len(a) + 1):
        row = [i]
        for j in range(1, len(b) + 1):
            cost = min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (a[i - 1] != b[j - 1]))
            swapped = i > 1 and j > 1 and a[i - 1] == b[j - 2] and a[i - 2] == b[j - 1]
            row.append(min(cost, rows[-2][j - 2] + 1) if swapped else cost)
        rows.append(row)
    return rows[-1][-1]
