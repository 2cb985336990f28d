"""Names to the operator objects of the running process. Torch is imported only when these are called."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, Problem
from ..files import Project
from ..probe.failures import BadInput, JobFailed
from ..probe.lookup import load
from .catalog import Catalog
from .lists import read_listing
from .resolution import check_patterns, resolve_listing

if TYPE_CHECKING:
    from ..probe.operators import TorchOperator


def current_catalog(imports: str | Iterable[str] = ()) -> Catalog:
    """List what this process has registered, after importing `imports`."""
    from ..probe.catalog import registered_operators

    try:
        for name in _as_list(imports):
            load(name, "imports")
        answer = registered_operators()
    except (BadInput, JobFailed) as error:
        raise InputError(str(error)) from None
    return Catalog(answer.operators, answer.torch_version)


def resolve(
    names: Any, *, optional: str | Iterable[str] = (), imports: str | Iterable[str] = ()
) -> list[TorchOperator]:
    """Find the overloads that names, patterns, list files or torch's own objects mean, each once, in order.

    Names that match a pattern in `optional` may be absent. All other bad names raise one `InputError`.
    """
    from ..probe.operators import find_operator

    catalog = current_catalog(imports)
    patterns = _as_list(optional)
    listing = read_listing(map(_as_text, _as_list(names)), Project(Path.cwd()))
    resolution = resolve_listing(listing, catalog, patterns)
    problems = [*check_patterns(patterns, "optional"), *resolution.problems]
    found = {operator.dotted: find_operator(operator.name) for operator in resolution.operators}
    objects = []
    for dotted, torch_object in found.items():
        if torch_object is None:
            problems.append(Problem(f"torch.ops has no {dotted}"))
        else:
            objects.append(torch_object)
    if problems:
        raise InputError(*problems)
    for message in resolution.warnings:
        warnings.warn(message, stacklevel=2)
    return objects


def _as_list(value: Any) -> list[Any]:
    # A packet is iterable too: it gives the names of its overloads.
    if isinstance(value, str | os.PathLike) or callable(value):
        return [value]
    return list(value)


def _as_text(name: object) -> str:
    if isinstance(name, os.PathLike):
        # The slash marks it as a file.
        return os.path.join(".", name)
    return str(name)
