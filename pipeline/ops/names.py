"""The many ways to write an operator's name, reduced to one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

_REPR = re.compile(r"<?\w*OpOverload\w*\(op=['\"]([^'\"]*)['\"](?:,\s*overload=['\"]([^'\"]*)['\"])?\)>?")
_EDGE_REPR = re.compile(r"<EdgeOpOverload: ([\w.]+)>.*")
_SCHEMA = re.compile(r"([\w:.]+)\s*(\(.*\)\s*->.+)", re.DOTALL)
_PREFIX = re.compile(r"(torch\._?ops|ops|exir_ops\.edge|executorch\.exir\.dialects\.edge\._ops)\.")
_PART = re.compile(r"[\w*?\[\]!-]+", re.ASCII)
_WILDCARD = re.compile(r"[*?\[]")
# What may hold a comma of its own, inside one argument of a schema.
_NESTED = re.compile(r"\([^)]*\)|\[[^\]]*\]|\"[^\"]*\"|'[^']*'")


@dataclass(frozen=True)
class ParsedName:
    """A name as written, cut at its dots. Only a catalog can tell `aten.mm` from `mm.default`."""

    parts: tuple[str, ...]
    qualified: bool = False
    """The first part is certainly a namespace."""
    bare_is_default: bool = False
    """Written as torch prints one overload, where no suffix means the default one: `aten::mm`."""
    signature: str | None = None
    """The arguments and results, if a whole schema was written."""

    @property
    def is_pattern(self) -> bool:
        """Whether it holds a wildcard."""
        return any(_WILDCARD.search(part) for part in self.parts)


def parse_name(text: str) -> ParsedName | None:
    """Parse a name in any spelling, or give `None` if it cannot be an operator's name in any torch."""
    text = text.strip()
    signature = None
    qualified = False
    if printed := _REPR.fullmatch(text) or _EDGE_REPR.fullmatch(text):
        text = ".".join(part for part in printed.groups() if part)
        qualified = True
    elif schema := _SCHEMA.fullmatch(text):
        text, signature = schema.groups()
    if prefix := _PREFIX.match(text):
        below = text[prefix.end() :]
        # In `ops.mine`, `ops` is the namespace.
        if "." in below or "::" in below:
            text = below
            qualified = True
    namespace, colons, rest = text.partition("::")
    parts = (namespace, *rest.split(".")) if colons else tuple(text.split("."))
    if len(parts) > 3 or not all(_PART.fullmatch(part) for part in parts):
        return None
    return ParsedName(
        parts,
        qualified=qualified or bool(colons) or len(parts) == 3,
        bare_is_default=bool(colons or signature),
        signature=signature,
    )


def is_optional(name: str, patterns: Iterable[str]) -> bool:
    """Say whether a pattern of `optional_ops` covers a name. Either may be in any spelling."""
    parsed = parse_name(name)
    if parsed is None:
        return False
    forms = _dotted_forms(parsed.parts)
    if not parsed.qualified:
        forms |= _dotted_forms(("aten", *parsed.parts))
    for pattern in map(parse_name, patterns):
        if pattern is None:
            continue
        dotted = ".".join(pattern.parts)
        if any(fnmatchcase(form, dotted) or fnmatchcase(form, f"aten.{dotted}") for form in forms):
            return True
    return False


def _dotted_forms(parts: tuple[str, ...]) -> set[str]:
    """Write a name as it is, without its overload, and with the default one if it has none."""
    return {".".join(parts), ".".join(parts[:2]), ".".join((*parts, "default")[:3])}


def argument_names(signature: str) -> list[str]:
    """List a schema's argument names, which stay the same however types and defaults are printed."""
    arguments = signature[signature.index("(") + 1 : signature.rindex("->")].rstrip().removesuffix(")")
    names = []
    for argument in _NESTED.sub("", arguments).split(","):
        if words := argument.partition("=")[0].split():
            names.append(words[-1])
    return names
