"""Expand a call's `hints` argument, following names and imports to shared lists without running any code."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import files
from ..errors import InputError
from .locate import import_root, module_file
from .source import Binding, Function, Imported, Source, dotted_parts, parameters

_END = 10**9


@dataclass(frozen=True)
class Hint:
    text: str
    expanded: bool = True
    """`False`: the source text of an expression whose hints are known only at run time."""


@dataclass(frozen=True)
class Site:
    """Where an expression stands."""

    source: Source
    functions: tuple[Function, ...] = ()
    """Those around it, outermost first."""
    line: int = _END


class HintReader:
    def __init__(self, roots: Sequence[Path], hint_module: Path | None) -> None:
        """`hint_module` holds the lists to which a file's own imports do not lead."""
        self._roots, self._hint_module = roots, hint_module
        self._sources: dict[Path, Source | None] = {}
        self._values: dict[tuple[Path, Binding], list[Hint] | None] = {}
        self._modules: dict[tuple[Path, Imported], Path | None] = {}

    def read(self, node: ast.expr, site: Site) -> list[Hint]:
        """Every hint that the expression may give, in order."""
        hints = self._list(node, site)
        return [Hint(site.source.text_of(node), expanded=False)] if hints is None else hints

    def shared_lists(self, name: str, site: Site) -> dict[str, list[str]]:
        """The lists of the module that goes by this name, in the order of their definition."""
        bound = self._bindings(name, site)
        value = bound[0][-1].value if bound and bound[0] else None
        path = self._module(value, site.source) if isinstance(value, Imported) else None
        module = self._source(path or self._hint_module)
        if module is None:
            return {}
        lists = {each: self._reference((each,), Site(module)) for each in module.bindings(None)}
        return {each: [hint.text for hint in hints] for each, hints in lists.items() if hints}

    def _list(self, node: ast.expr, site: Site) -> list[Hint] | None:
        match node:
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [hint for item in items for hint in self._item(item, site)]
            case ast.BinOp(left, ast.Add(), right) | ast.IfExp(body=left, orelse=right):
                return self.read(left, site) + self.read(right, site)
            case ast.Call(ast.Name(id="list" | "tuple"), [inner]) | ast.Call(
                ast.Attribute(inner, "copy"), []
            ):
                return self._list(inner, site)
            case ast.Constant(value=None) | ast.Call(ast.Name(id="list" | "tuple"), []):
                return []
            case ast.Constant() | ast.JoinedStr():
                return self._item(node, site)
        parts = dotted_parts(node)
        return self._reference(parts, site) if parts else None

    def _item(self, node: ast.expr, site: Site) -> list[Hint]:
        if isinstance(node, ast.Starred):
            return self.read(node.value, site)
        return [Hint(site.source.text_of(node))]

    def _reference(self, parts: tuple[str, ...], site: Site) -> list[Hint] | None:
        bound = self._bindings(parts[0], site)
        if bound is None:
            return self._global(self._hint_module, parts[-1])
        bindings, site = bound
        if len(parts) > 1:
            value = bindings[-1].value if bindings else None
            if not isinstance(value, Imported):
                return None
            return self._imported(replace(value, parts=(*value.parts, *parts[1:])), site.source)
        return self._variable(parts[0], bindings, site)

    def _bindings(self, name: str, site: Site) -> tuple[list[Binding], Site] | None:
        """The statements that may have made a name's value, and their scope; `None` for an unbound name."""
        for depth in range(len(site.functions), -1, -1):
            scope = site.functions[depth - 1] if depth else None
            bindings = site.source.bindings(scope).get(name, [])
            if bindings or (scope and name in parameters(scope)):
                # An outer scope has run to its end by the time that an inner function is called.
                line = site.line if depth == len(site.functions) else _END
                return [each for each in bindings if each.line < line], Site(
                    site.source, site.functions[:depth], line
                )
        return None

    def _variable(self, name: str, bindings: list[Binding], site: Site) -> list[Hint] | None:
        if not bindings:
            return None
        scope = site.functions[-1] if site.functions else site.source.tree
        line = min(site.line, scope.body[-1].end_lineno or _END)
        certain = [index for index, each in enumerate(bindings) if each.replaces_until >= line]
        is_parameter = site.functions and name in parameters(site.functions[-1])
        hints = [Hint(name, expanded=False)] if is_parameter and not certain else []
        for binding in bindings[certain[-1] if certain else 0 :]:
            value = self._value(binding, site)
            hints += [Hint(name, expanded=False)] if value is None else value
        return list(dict.fromkeys(hints))

    def _value(self, binding: Binding, site: Site) -> list[Hint] | None:
        key = (site.source.path, binding)
        if key not in self._values:
            # Set first, so that modules which import each other's lists end the search.
            self._values[key] = None
            if isinstance(binding.value, Imported):
                self._values[key] = self._imported(binding.value, site.source)
            else:
                self._values[key] = self.read(binding.value, replace(site, line=binding.line))
        return self._values[key]

    def _imported(self, imported: Imported, importer: Source) -> list[Hint] | None:
        path = self._module(replace(imported, parts=imported.parts[:-1]), importer)
        return self._global(path or self._hint_module, imported.parts[-1])

    def _global(self, path: Path | None, name: str) -> list[Hint] | None:
        module = self._source(path)
        if module is None or name not in module.bindings(None):
            return None
        return self._reference((name,), Site(module))

    def _module(self, imported: Imported, importer: Source) -> Path | None:
        key = (importer.path.parent, imported)
        if key not in self._modules:
            parents = importer.path.parents
            if imported.level:
                roots = list(parents)[imported.level - 1 : imported.level]
            else:
                # The file's own tree comes first: a checkout of torch has its own hints.
                roots = [import_root(importer.path), *self._roots]
            self._modules[key] = module_file(imported.parts, roots)
        return self._modules[key]

    def _source(self, path: Path | None) -> Source | None:
        if path is None:
            return None
        if path not in self._sources:
            try:
                self._sources[path] = Source(path, files.read_bytes(path))
            except InputError:
                # Each list that is then left unexpanded is reported at its call.
                self._sources[path] = None
        return self._sources[path]
