"""What the globals of a patch mean in the module that it is inlined into."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Mapping

from ....pysource.bindings import STAR, Binding, DottedName, position
from ....pysource.importtime import import_time, loaded_modules
from ....pysource.source import Source, is_standard, top_package, with_parents
from ...planner.plan import PatchSite, Plan, original_name
from ..import_graph import ImportGraph
from ..port_modules import PortModules

_HARMLESS_CALLS = {"staticmethod", "classmethod", "property", "dataclass", "getLogger", "TypeVar", "wraps"}


class PatchGlobals:
    """Compares the globals of `origin`, which holds the patch, with those of `home`, the site's module."""

    def __init__(
        self,
        plan: Plan,
        graph: ImportGraph,
        port: PortModules,
        site: PatchSite,
        origin: Source,
        saved_names: Mapping[str, PatchSite],
        shares_imports: bool,
    ) -> None:
        """`saved_names` holds the names under which `origin` has imported an original.

        Any code may set a module's global, so a call takes only modules and builtins from `home`. With
        `shares_imports`, it takes whatever both import, unless the port's own code sets such a name.
        """
        self.port = port
        self._shares_imports = shares_imports
        self.home = site.target.source
        self.origin = origin
        self._plan = plan
        self._index = plan.index
        self._graph = graph
        self._site = site
        self._saved_names = saved_names

    def is_builtin(self, name: str) -> bool:
        """Return whether the name means a builtin in the patch's module."""
        return hasattr(builtins, name) and not self._may_define(self.origin, name)

    def is_certain(self, name: str) -> bool:
        """Return whether the patch's module always has the name once it is imported."""
        if name in self.origin.scope.names:
            return self.origin.scope.always_binds(name)
        starred = self._index.global_name(self.origin, name)
        return starred is not None and (starred.kind != "opaque" or is_standard(starred.module))

    def is_shared(self, name: str, *, at_def: bool = False, in_signature: bool = False) -> bool:
        """Return whether the name means one object in both modules: at each call, or at the `def` too.

        A signature is read once, so it is enough there that both modules import the same.
        """
        if self.origin is self.home:
            bindings = self.home.scope.names.get(name)
            if not at_def or not bindings:
                return True
            return self._precedes_site(bindings[-1]) and _keeps_one_value(self.home, name)
        if self.is_builtin(name):
            return not self._may_define(self.home, name)

        theirs = self._import_in_origin(name)
        ours = _only_binding(self.home, name)
        if theirs is None or ours is None or name in self._saved_names:
            return False
        if self._is_set_from_outside(self.home, name) or self._is_set_from_outside(self.origin, name):
            return False
        is_module = theirs.attribute is None or self._is_submodule(theirs)
        if not (is_module or in_signature or self._shares_imports):
            return False
        if (at_def or ours.kind == "import") and not self._precedes_site(ours):
            return False
        if not self._graph.follows(theirs.module):
            return (theirs.module, theirs.attribute) == (ours.module, ours.attribute)
        meant = self._index.global_name(self.origin, name)
        meant_at_home = self._index.global_name(self.home, name)
        if meant is None or meant_at_home is None or meant.key != meant_at_home.key:
            return False
        # Two imports of a global that a function rebinds may have seen different values.
        return not meant.path or meant.kind == "opaque" or meant.path[0] not in meant.source.rebound

    def name_at_home(self, name: str) -> str | None:
        """Return the name under which the site's module has what the patch's module imports from it."""
        theirs = self._import_in_origin(name)
        if theirs is None or not self._shares_imports or self._is_set_from_outside(self.origin, name):
            return None
        if saved_site := self._saved_names.get(name):
            # Under the target's own name, it may mean the patch once its module is imported.
            is_renamed = name != saved_site.target.path[-1]
            if is_renamed and saved_site.target.source is self.home:
                return original_name(saved_site.target)
            return None
        if (
            theirs.module == self.home.name
            and theirs.attribute
            and _only_binding(self.home, theirs.attribute)
        ):
            return theirs.attribute
        return None

    def harmless_import(self, name: str, alias: str) -> str | None:
        """Return an import of the name for the site's module, if it runs no code that has not run there."""
        theirs = self._import_in_origin(name)
        if theirs is None or name in self._saved_names or not self._is_loaded_at_site(name, theirs.module):
            return None
        if theirs.attribute:
            return f"from {theirs.module} import {theirs.attribute} as {alias}"
        return f"import {theirs.module} as {alias}"

    def import_matters(self, module: str) -> bool:
        """Return whether importing a module may do more than define names, such as register an operator."""
        at_home = self._graph.imports(self.home.name)
        already_imported = {*with_parents(self.home.name), *at_home.modules}
        closure = self._graph.closure(with_parents(module), already_imported)
        if not closure.complete:
            return True
        for name in closure.entered:
            if self._graph.imports(name).foreign - at_home.foreign or self._has_effects(name):
                return True
        return False

    def needs_submodule(self, paths: Iterable[DottedName]) -> bool:
        """Return whether a dotted name leads through a submodule that only the patch's module loads."""
        named = set()
        for first, *attributes in paths:
            if binding := self._import_in_origin(first):
                named.update(with_parents(".".join((binding.imported_name, *attributes))))
        named -= _modules_loaded_by(self.home, self.home.tree.body)
        if not named:
            return False
        closure = self._graph.closure(with_parents(self.origin.name), with_parents(self.home.name))
        sources = filter(None, map(self._index.find, {self.origin.name, *closure.entered}))
        return any(named & _modules_loaded_by(source, import_time(source).imports) for source in sources)

    def _is_submodule(self, binding: Binding) -> bool:
        if self._index.find(binding.imported_name) is None:
            return False
        # A package may give the name of a submodule to something else.
        meant = self._index.imported(binding) if self._graph.follows(binding.module) else None
        return meant is None or meant.kind == "module"

    def _is_set_from_outside(self, source: Source, name: str) -> bool:
        """By another patch, by the port's code, through `globals()`, or by importing a submodule."""
        if name in self.port.assigned_attributes or name in source.assigned_attributes:
            return True
        site = self._plan.sites.get((source.name, (name,)))
        if (site and site.target.after) or source.writes_globals:
            return True
        binding = source.scope.only(name)
        is_that_submodule = binding is not None and binding.imported_name == f"{source.name}.{name}"
        return (
            bool(source.folders) and not is_that_submodule and bool(self._index.find(f"{source.name}.{name}"))
        )

    def _is_loaded_at_site(self, name: str, module: str) -> bool:
        imported_above = set()
        for bindings in self.home.scope.names.values():
            for binding in bindings:
                if binding.kind == "import" and not binding.is_nested and self._precedes_site(binding):
                    imported_above.add(binding.module)
        if not self._graph.follows(module):
            return is_standard(module) or top_package(module) in map(top_package, imported_above)
        meant = self._index.global_name(self.origin, name)
        if meant is None or meant.kind != "class":
            return False
        return module in imported_above and module not in with_parents(self.home.name)

    def _has_effects(self, module: str) -> bool:
        source = self._index.find(module)
        if source is None or source.compiled:
            return True
        if source.file is None:
            return False
        for read in import_time(source).reads:
            is_call = read.role != "mention" and read.path[-1] not in _HARMLESS_CALLS
            if is_call or _changes_an_object(read.statement):
                return True
        for statement in import_time(source).imports:
            if isinstance(statement, ast.Import) and any(map(self._is_for_effect, statement.names)):
                return True
        return False

    def _is_for_effect(self, alias: ast.alias) -> bool:
        """`import torch.x.y` is written for its effect, even where the site's module has `torch`."""
        if alias.asname or "." not in alias.name:
            return False
        return not is_standard(alias.name) and not self._graph.follows(alias.name)

    def _may_define(self, source: Source, name: str) -> bool:
        is_created = (source.name, (name,)) in self._plan.sites
        has_unknown_star = any(not self._index.find(star.module) for star in source.scope.names.get(STAR, ()))
        if is_created or has_unknown_star or name in source.rebound:
            return True
        if source.writes_globals or (source.folders and self._index.find(f"{source.name}.{name}")):
            return True
        return self._index.global_name(source, name) is not None

    def _import_in_origin(self, name: str) -> Binding | None:
        binding = _only_binding(self.origin, name)
        if binding is None or binding.kind != "import":
            return None
        return binding

    def _precedes_site(self, binding: Binding) -> bool:
        at = self._site.statement
        return at is not None and position(binding.statement) < position(at)


def _modules_loaded_by(source: Source, statements: Iterable[ast.stmt]) -> set[str]:
    imports = [statement for statement in statements if isinstance(statement, ast.Import | ast.ImportFrom)]
    return {module for statement in imports for module in loaded_modules(statement, source.package)}


def _only_binding(source: Source, name: str) -> Binding | None:
    """Return the binding of a global that is always bound, and keeps that one value."""
    if not _keeps_one_value(source, name):
        return None
    binding = source.scope.names[name][0]
    stars = source.scope.names.get(STAR, ())
    if binding.is_nested or any(position(star.node) > position(binding.node) for star in stars):
        return None
    return binding


def _keeps_one_value(source: Source, name: str) -> bool:
    """`import a.b` beside `import a.c` binds `a` to one value."""
    values: set[object] = set()
    for binding in source.scope.names.get(name, ()):
        if binding.kind == "import":
            values.add((binding.module, binding.attribute))
        else:
            values.add(binding)
    return len(values) == 1 and name not in source.rebound


def _changes_an_object(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return not all(isinstance(target, ast.Name) for target in statement.targets)
    return isinstance(statement, ast.AugAssign | ast.Delete)
