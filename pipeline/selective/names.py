"""How a selection spells an operator: `aten::add.Tensor`, and `aten::mm` for a default overload."""

from __future__ import annotations

import functools
import re

EXECUTORCH_NAMESPACES = ("executorch_prim", "dim_order_ops", "et_copy")
"""The namespaces that torch itself does not have."""

_WORD = r"[A-Za-z_][A-Za-z0-9_]{0,199}"
_NAME = re.compile(rf"{_WORD}::{_WORD}(?:\.{_WORD})?")
_DOTTED = re.compile(rf"(?:torch\.ops\.)?({_WORD})(?:\.|:+)({_WORD})(?:\.({_WORD}))?")
_OVERLOADS = re.compile(r"default|out|int|float|dim|self|[A-Z].*|.*_out")
_GENERAL_FIX = "Write namespace::name or namespace::name.overload, such as aten::add.Tensor."


@functools.lru_cache(maxsize=2**16)
def is_well_formed(name: str) -> bool:
    """Say whether a selection may hold this name."""
    # ExecuTorch's own primitives are the only operators with an overload that is really named `default`.
    spells_default = name.endswith(".default") and not name.startswith("executorch_prim::")
    return bool(_NAME.fullmatch(name)) and not spells_default


def spelling_fix(name: str) -> str:
    """Say what to write in place of a name that is not well formed."""
    text = name.partition("(")[0].strip()
    if re.fullmatch(_WORD, text):
        return f"Did you mean 'aten::{text}'?"
    if len(_NAME.findall(text)) > 1:
        return "Make each name an item of its own."
    if (match := _DOTTED.fullmatch(text)) is None:
        return _GENERAL_FIX
    namespace, base, overload = match.groups()
    if overload is None and ":" not in text and _OVERLOADS.fullmatch(base):
        namespace, base, overload = "aten", namespace, base
    return f"Did you mean '{join_name(f'{namespace}::{base}', overload)}'?"


def namespace_of(name: str) -> str:
    """Return `aten` for `aten::add.Tensor`."""
    return name.partition("::")[0]


def family_of(name: str) -> str:
    """Return `aten::add` for `aten::add.Tensor`."""
    return name.partition(".")[0]


def join_name(family: str, overload: str | None) -> str:
    """Name one overload of a family. The default overload has no suffix."""
    if overload in (None, "", "default"):
        return family
    return f"{family}.{overload}"


def from_dotted(dotted: str) -> str:
    """Return `aten::mm` for `aten.mm.default`."""
    namespace, _, rest = dotted.partition(".")
    base, _, overload = rest.partition(".")
    return join_name(f"{namespace}::{base}", overload)
