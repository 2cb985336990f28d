"""JSON with lines, limits, and an error for a duplicate key."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from ..errors import InputError, Problem
from . import limits
from .filesystem import show
from .locations import LocatedDict, LocatedList
from .text import read_text

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_TOKEN = re.compile(rf'{_STRING}|[\[\]{{}}\n]|[^\s,:"\[\]{{}}]+')
_CONTAINERS: dict[str, type[LocatedDict | LocatedList]] = {"{": LocatedDict, "[": LocatedList}


def read_json(path: Path, *, lines: bool = True) -> Any:
    """Read a JSON file, as `parse_json` reads text."""
    return parse_json(read_text(path), show(path), lines=lines)


def parse_json(text: str, name: str, *, lines: bool = True) -> Any:
    """Parse a document into `LocatedDict` and `LocatedList`, or faster into plain data with `lines=False`."""
    if not text.strip():
        raise InputError(Problem("is empty", name))
    if text.count(",") > limits.VALUES and re.sub(_STRING, "", text).count(",") > limits.VALUES:
        raise InputError(Problem(f"holds more than the limit of {limits.VALUES:,} values", name))
    has_duplicate = False

    def mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
        nonlocal has_duplicate
        result = dict(pairs)
        if len(result) != len(pairs):
            has_duplicate = True
        return result

    try:
        data = json.loads(text, object_pairs_hook=mapping)
    except json.JSONDecodeError as error:
        problem = Problem(f"is not valid JSON: {error.msg}", name, error.lineno, _syntax_fix(error))
        raise InputError(problem) from None
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise InputError(Problem(f"is not valid JSON: {error}", name)) from None
    _check_depth(data, name)
    if lines or has_duplicate:
        return _with_lines(text, name)
    return data


def _syntax_fix(error: json.JSONDecodeError) -> str | None:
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


def _check_depth(data: object, name: str) -> None:
    level = [data]
    for _ in range(limits.NESTING + 1):
        containers = [value for value in level if isinstance(value, (list, dict))]
        if not containers:
            return
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    raise _too_deep(name)


def _with_lines(text: str, name: str) -> object:
    """Rebuild a document that is known to be valid, since `json` tells no positions."""
    root = LocatedList()
    stack: list[LocatedDict | LocatedList] = [root]
    line = 1
    key = None
    for match in _TOKEN.finditer(text):
        token = match.group()
        parent = stack[-1]
        if token == "\n":
            line += 1
        elif token in ("]", "}"):
            stack.pop()
        elif isinstance(parent, dict) and key is None:
            key = json.loads(token)
            if key in parent:
                message = f"duplicate key '{key}', first on line {parent.lines[key]}"
                raise InputError(Problem(message, name, line, "Keep one of them."))
            parent.lines[key] = line
        else:
            if token in _CONTAINERS:
                value = _CONTAINERS[token](line)
                stack.append(value)
            else:
                value = json.loads(token)
            if isinstance(parent, dict):
                parent[key] = value
                key = None
            else:
                parent.lines[len(parent)] = line
                parent.append(value)
    return root[0]
