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
from ...formats.environment import is_session_variable
from ...probe.interpreter import Interpreter
from .hashes import digest, hash_file
from .store import Key

LAYOUT = "the order or nesting of its keys"
"""The part that covers the configuration whole. It is named only where no single key can be."""

# Native code reads these, where nothing can observe it.
_NATIVE = re.compile(
    r"(TORCH|PYTORCH|ATEN|CUDA|CUBLAS|CUDNN|OMP|MKL|MKLDNN|ONEDNN|DNNL|LD)_.*"
    r"|PYTHON(HOME|OPTIMIZE|SAFEPATH|NOUSERSITE|USERBASE|WARNINGS|DEVMODE|INTMAXSTRDIGITS)"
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
    variables = {
        name: value
        for name, value in os.environ.items()
        if _NATIVE.fullmatch(name) and not is_session_variable(name)
    }
    # A scheduler gives each job other devices, of which only the number shows in a result.
    if (devices := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        variables["CUDA_VISIBLE_DEVICES"] = str(len(re.findall(r"(?:^|,)\s*\w", devices)))
    return {
        "the project's location": digest(str(root)),
        "torchkiln": product_digest(),
        "the interpreter": digest([python.version, python.path, sys.version]),
        "the set of installed packages": digest([python.packages, own.packages]),
        **{f"${name}": digest(value) for name, value in sorted(variables.items())},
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
