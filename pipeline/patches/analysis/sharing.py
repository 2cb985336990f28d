"""What the globals of a patch mean in the module that it is inlined into."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Mapping

from ...pysource.bindings import STAR, Binding, position
from ...pysource.importtime import import_time
from ...pysource.source import Source, is_standard, top_package, with_parents
from ..planning.plan import Plan, Site
from .cycles import ImportGraph
from .originals import original_name

_HARMLESS_CALLS = {"staticmethod", "classmethod", "property", "dataclass", "getLogger", "TypeVar", "wraps"}


class Globals:
    """Compares the globals of `origin`, which holds the patch, with those of the site's module."""

    def __init__(
        self, plan: Plan, graph: ImportGraph, originals: Mapping[str, Site], site: Site, origin: Source
    ) -> None:
        """`originals` holds the names under which `origin` has saved a target."""
        self.plan, self.index, self.graph = plan, plan.index, graph
        self.site, self.home, self.origin = site, site.target.source, origin
        self._originals = originals

    def is_builtin(self, name: str) -> bool:
        return hasattr(builtins, name) and not self._defines(self.origin, name)

    def is_certain(self, name: str) -> bool:
        """Whether the patch's module always has the name once it is imported."""
        if name in self.origin.scope.names:
            return self.origin.scope.always_binds(name)
        found = self.index.global_name(self.origin, name)
        return found is not None and (found.kind != "opaque" or is_standard(found.module))

    def is_shared(self, name: str, *, at_definition: bool = False) -> bool:
        """Whether the name means the same object in both modules, at every call or at the `def`."""
        if self.origin is self.home:
            last = self.home.scope.names.get(name, [])[-1:]
            return not at_definition or not last or (self._precedes(last[0]) and self._fixed(self.home, name))
        if self.is_builtin(name):
            return not self._defines(self.home, name)
        theirs, ours = self._binding(self.origin, name), self._binding(self.home, name)
        if theirs is None or ours is None or theirs.kind != "import" or name in self._originals:
            return False
        if (at_definition or ours.kind == "import") and not self._precedes(ours):
            return False
        same_spelling = (theirs.module, theirs.attribute) == (ours.module, ours.attribute)
        if not self.graph.follows(theirs.module):
            return same_spelling
        found, other = self.index.global_name(self.origin, name), self.index.global_name(self.home, name)
        if found is None or other is None or found.key != other.key:
            return False
        return not found.path or found.kind == "opaque" or found.path[0] not in found.source.rebound

    def name_at_home(self, name: str) -> str | None:
        """The name under which the site's module has what the patch's module imports from it."""
        theirs = self._binding(self.origin, name)
        if theirs is None or theirs.kind != "import":
            return None
        if original := self._originals.get(name):
            return original_name(original) if original.target.source is self.home else None
        other = theirs.attribute if theirs.module == self.home.name else None
        return other if other and self._binding(self.home, other) else None

    def harmless_import(self, name: str, alias: str) -> str | None:
        """An import of the name for the site's module, if it can run no code that has not run there."""
        theirs = self._binding(self.origin, name)
        if theirs is None or theirs.kind != "import" or name in self._originals:
            return None
        earlier = [
            each.module
            for bound in self.home.scope.names.values()
            for each in bound
            if each.kind == "import" and each.node is each.statement and self._precedes(each)
        ]
        if self.graph.follows(theirs.module):
            found = self.index.global_name(self.origin, name)
            loaded = theirs.module in earlier and found is not None and found.kind == "class"
            loaded = loaded and theirs.module not in with_parents(self.home.name)
        else:
            loaded = is_standard(theirs.module) or top_package(theirs.module) in map(top_package, earlier)
        if not loaded:
            return None
        if theirs.attribute:
            return f"from {theirs.module} import {theirs.attribute} as {alias}"
        return f"import {theirs.module} as {alias}"

    def import_matters(self, module: str) -> bool:
        """Whether importing a module may do anything but define names, such as register an operator."""
        own = self.graph.imports(self.home.name)
        reach = self.graph.reach(with_parents(module), {*with_parents(self.home.name), *own.modules})
        if not reach.complete:
            return True
        return any(
            self.graph.imports(name).foreign - own.foreign or self._acts(name) for name in reach.entered
        )

    def _acts(self, module: str) -> bool:
        source = self.index.find(module)
        if source is None or source.file is None:
            return source is None or source.compiled
        for read in import_time(source).reads:
            stores = isinstance(read.statement, ast.AugAssign | ast.Delete) or any(
                not isinstance(each, ast.Name) for each in getattr(read.statement, "targets", ())
            )
            if stores or (read.role != "mention" and read.path[-1] not in _HARMLESS_CALLS):
                return True
        # `import torch.x.y` is written for its effect, even where the site's module has `torch`.
        plain = (node for node in import_time(source).imports if isinstance(node, ast.Import))
        deep = [
            alias.name for node in plain for alias in node.names if "." in alias.name and not alias.asname
        ]
        return any(not is_standard(name) and not self.graph.follows(name) for name in deep)

    def _defines(self, source: Source, name: str) -> bool:
        created = (source.name, (name,)) in self.plan.sites
        stars = (self.index.find(each.module) for each in source.scope.names.get(STAR, ()))
        unknown = any(each is None for each in stars)
        return (
            created or unknown or name in source.rebound or self.index.global_name(source, name) is not None
        )

    def _binding(self, source: Source, name: str) -> Binding | None:
        """The binding of a name that keeps one value. `import a.b` beside `import a.c` is one binding."""
        bound = source.scope.names.get(name, [])
        if not bound or not self._fixed(source, name) or bound[0].node is not bound[0].statement:
            return None
        stars = [
            each for each in source.scope.names.get(STAR, ()) if position(each.node) > position(bound[0].node)
        ]
        return None if stars else bound[0]

    def _fixed(self, source: Source, name: str) -> bool:
        bound = source.scope.names.get(name, [])
        imports = {(each.module, each.attribute) if each.kind == "import" else each for each in bound}
        return len(imports) == 1 and name not in source.rebound

    def _precedes(self, binding: Binding) -> bool:
        at = self.site.statement
        return at is not None and position(binding.statement) < position(at)
