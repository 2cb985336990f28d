"""A memory budget, as people write it."""

from __future__ import annotations

import re
from decimal import Decimal

from ..errors import InputError, Problem
from ..formats.checkpoint import Budget as Budget

_BUDGET = re.compile(
    r"(\d{1,30}(?:\.\d{1,30})?(?:e\+?\d{1,2})?)\s*(?:(%)|(?:([kmgt])(i?))?(?:b|bytes?)?)", re.I
)


def parse_budget(text: str, key: str = "budget") -> Budget:
    """Read an amount such as `65536`, `1.5 GB`, `512MiB` or `40%`. `key` names it in an error."""
    match = _BUDGET.fullmatch(text.strip().replace("_", ""))
    if match is None:
        fix = "Write bytes, a size such as 1.5GB or 512MiB, or a share such as 40%."
        raise InputError(Problem(f"{key}: '{text}' is not an amount of memory", fix=fix))
    number, percent, prefix, binary = match.groups()
    if percent:
        return Budget(share=float(number) / 100)
    amount = Decimal(number)
    if prefix:
        base = 1024 if binary else 1000
        amount *= base ** ("kmgt".index(prefix.lower()) + 1)
    elif amount != int(amount):
        fix = f"Add a unit, as in {number}GB, or write a share, as in 40%."
        raise InputError(Problem(f"{key}: '{text}' is not a whole number of bytes", fix=fix))
    return Budget(bytes=int(amount))
