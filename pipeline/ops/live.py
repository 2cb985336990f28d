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
    from torch._ops import HigherOrderOperator, OpOverload


def current_catalog(imports: str | Iterable[str] = ()) -> Catalog:
    """What this process has registered, after importing `imports`."""
    from ..probe.catalog import snapshot

    try:
        for name in _as_list(imports):
            load(name, "imports")
        return Catalog.from_json(snapshot())
    except (BadInput, JobFailed) as error:
        raise InputError(str(error)) from None


def resolve(
    names: Any, *, optional: str | Iterable[str] = (), imports: str | Iterable[str] = ()
) -> list[OpOverload[..., Any] | HigherOrderOperator]:
    """The overloads that names, patterns, list files or torch's own objects mean, each once, in order.

    Names that match a pattern in `optional` may be absent. All other bad names raise one `InputError`.
    """
    from ..probe.catalog import find_operator

    catalog, patterns = current_catalog(imports), _as_list(optional)
    listing = read_listing(map(_spell, _as_list(names)), Project(Path.cwd()))
    resolution = resolve_listing(listing, catalog, patterns)
    found = {each.dotted: find_operator(each.name) for each in resolution.operators}
    unreachable = [Problem(f"torch.ops has no {name}") for name, each in found.items() if each is None]
    if problems := [*check_patterns(patterns, "optional"), *resolution.problems, *unreachable]:
        raise InputError(*problems)
    for message in resolution.warnings:
        warnings.warn(message, stacklevel=2)
    return list(found.values())


def _as_list(value: Any) -> list[Any]:
    # A packet is iterable too: it gives the names of its overloads.
    single = isinstance(value, str | os.PathLike) or callable(value)
    return [value] if single else list(value)


def _spell(name: Any) -> str:
    return os.path.join(".", name) if isinstance(name, os.PathLike) else str(name)
