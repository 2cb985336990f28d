"""JSON with lines, limits, and an error for a duplicate key."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from ..errors import InputError, Problem
from . import limits
from .located import LocatedDict, LocatedList
from .reading import read_text, show

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_TOKEN = re.compile(rf'{_STRING}|[\[\]{{}}\n]|[^\s,:"\[\]{{}}]+')


def read_json(path: Path, *, lines: bool = True) -> Any:
    return parse_json(read_text(path), show(path), lines=lines)


def parse_json(text: str, name: str, *, lines: bool = True) -> Any:
    """The document as `LocatedDict` and `LocatedList`, or faster and as plain data with `lines=False`."""
    if not text.strip():
        raise InputError(Problem("is empty", name))
    if text.count(",") > limits.VALUES and re.sub(_STRING, "", text).count(",") > limits.VALUES:
        raise InputError(Problem(f"holds more than the limit of {limits.VALUES:,} values", name))
    duplicates: list[object] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) != len(pairs):
            duplicates.append(pairs)
        return result

    try:
        data = json.loads(text, object_pairs_hook=mapping)
    except json.JSONDecodeError as error:
        raise InputError(
            Problem(f"is not valid JSON: {error.msg}", name, error.lineno, _fix(error))
        ) from None
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise InputError(Problem(f"is not valid JSON: {error}", name)) from None
    _check_depth(data, name)
    return _locate(text, name) if lines or duplicates else data


def _fix(error: json.JSONDecodeError) -> str | None:
    rest = error.doc[error.pos :].strip()
    if not rest or error.msg.startswith("Unterminated"):
        return "Is the file cut short?"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments: remove this one."
    if rest.startswith(("]", "}", ",")):
        return "Remove the comma after the last item."
    return None


def _too_deep(name: str) -> InputError:
    return InputError(Problem(f"is nested deeper than the limit of {limits.NESTING} levels", name))


def _check_depth(data: Any, name: str) -> None:
    level = [data]
    for _ in range(limits.NESTING + 1):
        containers = [each for each in level if isinstance(each, list | dict)]
        if not containers:
            return
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    raise _too_deep(name)


def _locate(text: str, name: str) -> Any:
    """Rebuild a document that is known to be valid, noting lines."""
    root = LocatedList()
    stack: list[LocatedDict | LocatedList] = [root]
    line, key = 1, None
    for match in _TOKEN.finditer(text):
        token, top = match.group(), stack[-1]
        if token == "\n":
            line += 1
        elif token in "]}":
            stack.pop()
        elif isinstance(top, dict) and key is None:
            key = json.loads(token)
            if key in top:
                message = f"duplicate key '{key}', first on line {top.lines[key]}"
                raise InputError(Problem(message, name, line, "Keep one of them."))
            top.lines[key] = line
        else:
            value = (
                LocatedDict(line)
                if token == "{"
                else LocatedList(line)
                if token == "["
                else json.loads(token)
            )
            if isinstance(top, dict):
                top[key], key = value, None
            else:
                top.lines[len(top)] = line
                top.append(value)
            if token in "[{":
                stack.append(value)
    return root[0]
