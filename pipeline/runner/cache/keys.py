"""The parts of a cache key."""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...files.project import PACKAGE_DIR
from ...probe.client import startup_variables
from ...probe.interpreter import Interpreter
from .hashes import digest, hash_file
from .store import Key

LAYOUT = "the order or nesting of its keys"
"""The part that covers the configuration whole. It is named only where no single key can be."""

# These change how Python prints, stores bytecode and uses cores, and nothing that a stage finds.
_HARMLESS = re.compile(
    r"PYTHON(HASHSEED|UNBUFFERED|DONTWRITEBYTECODE|IOENCODING|UTF8)|OMP_WAIT_POLICY|.*_NUM_THREADS"
)


@functools.cache
def product_digest() -> str:
    """Hash torchkiln's own code. The shipped models count only for the stages that import them."""
    hashes = []
    for folder, children, names in os.walk(PACKAGE_DIR):
        children[:] = sorted(set(children) - {"__pycache__", "starter", "models", "conf"})
        hashes += [(name, hash_file(os.path.join(folder, name))) for name in sorted(names) if name[0] != "."]
    return digest(hashes)


def environment_key(root: Path, python: Interpreter, own: Interpreter) -> Key:
    """Give the parts that every result depends on."""
    variables = {name: value for name, value in startup_variables().items() if not _HARMLESS.fullmatch(name)}
    return {
        "the project's location": digest(str(root)),
        "torchkiln": product_digest(),
        "the interpreter": digest([python.version, python.path, sys.version]),
        "the set of installed packages": digest([python.packages, own.packages]),
        **{f"${name}": digest(value) for name, value in variables.items()},
    }


def config_key(values: Mapping[str, Any]) -> Key:
    """Give one part for each key, down to single flags, so that a change can be named."""
    plain = dict(values)
    for name, value in values.items():
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            plain[name] = dataclasses.asdict(value)
    return {**dict(_parts(plain, "")), LAYOUT: digest(repr(plain))}


def _parts(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _parts(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", digest(repr(value))
