"""What is known of the names in compiled modules: from the standard library itself, and from `.pyi` files."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Iterator

from .bindings import STAR
from .definition import Definition
from .finder import Finder
from .source import Source, is_standard, with_parents


def compiled_name(source: Source, name: str) -> Definition | None:
    """Find a name in a compiled module. Only the standard library's can be asked: that runs nobody's code."""
    if not _is_standard_extension(source.name):
        return Definition(source, (name,), "opaque", assumed=True)
    if hasattr(importlib.import_module(source.name), name):
        return Definition(source, (name,), "opaque")
    return None


def is_in_extension(finder: Finder, module: str) -> bool:
    """Say whether a module is compiled, or lies inside one that is."""
    sources = map(finder.find, with_parents(module))
    return any(source is not None and source.compiled for source in sources)


def starred_stubs(finder: Finder, source: Source) -> Iterator[Source | None]:
    """Give the `.pyi` file of each compiled module that a module star-imports, if only for type checkers."""
    stars = [*source.scope.hints.get(STAR, ()), *source.scope.names.get(STAR, ())]
    for module in dict.fromkeys(star.module for star in stars):
        if is_in_extension(finder, module):
            yield finder.stub(module)


def _is_standard_extension(module: str) -> bool:
    if "." in module or not is_standard(module):
        return False
    spec = importlib.util.find_spec(module)
    return spec is not None and (spec.origin == "built-in" or str(spec.origin).endswith(".so"))
