"""A memory budget, as people write it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal

from ..errors import InputError, Problem

_BUDGET = re.compile(
    r"(\d{1,30}(?:\.\d{1,30})?(?:e\+?\d{1,2})?)\s*(?:(%)|(?:([kmgt])(i?))?(?:b|bytes?)?)", re.I
)


@dataclass(frozen=True)
class Budget:
    """One of the two is set."""

    bytes: int | None = None
    share: float | None = None
    """Of the bytes that the blocks keep without checkpointing."""


def parse_budget(text: str, key: str = "budget") -> Budget:
    """`65536`, `1.5 GB`, `512MiB` or `40%`."""
    match = _BUDGET.fullmatch(text.strip().replace("_", ""))
    if match is None:
        fix = "Write bytes, a size such as 1.5GB or 512MiB, or a share such as 40%."
        raise InputError(Problem(f"{key}: '{text}' is not an amount of memory", fix=fix))
    number, percent, prefix, binary = match.groups()
    if percent:
        return Budget(share=float(number) / 100)
    if not prefix and Decimal(number) != int(Decimal(number)):
        fix = f"Add a unit, as in {number}GB, or write a share, as in 40%."
        raise InputError(Problem(f"{key}: '{text}' is not a whole number of bytes", fix=fix))
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return Budget(bytes=int(Decimal(number) * (1024 if binary else 1000) ** power))
