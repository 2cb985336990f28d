"""The code around a plan's patches, which may apply them, use them or change their globals."""

from __future__ import annotations

import functools
from contextlib import suppress

from ...pysource import neighbours
from ...pysource.source import Source, SourceError, is_foundation, top_package
from ..planner.plan import Plan


class PortModules:
    """The modules in the packages of the patches or, in a tree with MindSpeed's manifest, beside them."""

    def __init__(self, plan: Plan) -> None:
        self.sources = _find_modules(plan)
        self._importers: dict[Source, list[Source]] = {}

    @functools.cached_property
    def assigned_attributes(self) -> set[str]:
        """The names that they may set on a module, or on any other object but `self`."""
        return {name for source in self._readable for name in source.assigned_attributes}

    def users_of(self, module: Source, name: str) -> list[Source]:
        """Return the other modules of its package whose text names both a module and one of its globals."""
        if module not in self._importers:
            word = module.name.rpartition(".")[2].encode()
            package = top_package(module.name)
            nearby = (source for source in self._readable if top_package(source.name) == package)
            self._importers[module] = [source for source in nearby if word in source.data]
        return [
            source for source in self._importers[module] if source is not module and source.mentions(name)
        ]

    @functools.cached_property
    def _readable(self) -> list[Source]:
        readable = []
        for source in self.sources:
            # What cannot be read cannot be imported.
            with suppress(SourceError):
                if source.data:
                    readable.append(source)
        return readable


def _find_modules(plan: Plan) -> list[Source]:
    patch_modules = []
    subpackages = set()
    for step in plan.steps:
        source = step.reference.source
        if source.installed and is_foundation(source.name):
            continue
        if source.installed and top_package(source.name) == top_package(step.target.module):
            # A library that patches itself is too large to read whole.
            subpackages.add(source.package if "." in source.package else source.name)
        else:
            patch_modules.append(source)
    is_mindspeed = any(patch.create == "warn" for patch in plan.patches)
    modules = neighbours.packages_of(plan.index, patch_modules, with_siblings=is_mindspeed)
    for name in sorted(subpackages):
        modules += neighbours.modules_in(plan.index, name)
    for step in plan.steps:
        modules += filter(None, map(plan.index.find, step.patch.retires))
    return list(dict.fromkeys(modules))
