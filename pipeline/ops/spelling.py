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


@dataclass(frozen=True)
class Spelling:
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
        return any(_WILDCARD.search(part) for part in self.parts)


def parse(text: str) -> Spelling | None:
    """`None` if the text cannot be an operator's name in any torch."""
    text, signature, qualified = text.strip(), None, False
    if match := _REPR.fullmatch(text) or _EDGE_REPR.fullmatch(text):
        text, qualified = ".".join(filter(None, match.groups())), True
    elif match := _SCHEMA.fullmatch(text):
        text, signature = match.groups()
    if (match := _PREFIX.match(text)) and re.search(r"\.|::", text[match.end() :]):
        text, qualified = text[match.end() :], True
    namespace, colons, rest = text.partition("::")
    parts = (namespace, *rest.split(".")) if colons else tuple(text.split("."))
    if len(parts) > 3 or not all(_PART.fullmatch(part) for part in parts):
        return None
    qualified = qualified or bool(colons) or len(parts) == 3
    return Spelling(parts, qualified, bool(colons or signature), signature)


def is_optional(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern of `optional_ops` covers a name. Either may be in any spelling."""
    if (spelling := parse(name)) is None:
        return False
    parts = spelling.parts
    readings = [parts] if spelling.qualified else [parts, ("aten", *parts)]
    forms = {".".join(form) for each in readings for form in (each, each[:2], (*each, "default")[:3])}
    wanted = [".".join(each.parts) for each in map(parse, patterns) if each is not None]
    return any(
        fnmatchcase(form, prefix + pattern)
        for form in forms
        for pattern in wanted
        for prefix in ("", "aten.")
    )


def argument_names(signature: str) -> list[str]:
    """What two schemas of one operator share, however their types and defaults are printed."""
    arguments = signature[signature.index("(") + 1 : signature.rindex("->")].rstrip().removesuffix(")")
    flat = re.sub(r"\([^)]*\)|\[[^\]]*\]|\"[^\"]*\"|'[^']*'", "", arguments)
    return [each.partition("=")[0].split()[-1] for each in flat.split(",") if each.partition("=")[0].strip()]
