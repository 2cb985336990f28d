"""What a module offers to `import *`, and where a lazy module keeps its names."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

from .bindings import Binding, all_statements, assigned_value, dotted, own_expressions
from .source import Source

FindModule = Callable[[str], Source | None]

_STAR_IMPORT = re.compile(rb"import[\s\\]*\*")
_ALL = "__all__"
_LISTS: WeakKeyDictionary[Source, set[str] | None] = WeakKeyDictionary()


def may_hold(source: Source, name: str) -> bool:
    """Say from its text whether a module may have a name. A package may star-import hundreds of files."""
    return source.file is None or source.mentions(name) or _STAR_IMPORT.search(source.data) is not None


def is_exported(find: FindModule, source: Source, name: str) -> bool | None:
    """Say whether a star import takes the name, if the module has it; `None` if `__all__` is computed."""
    is_public = not name.startswith("_")
    if _ALL not in source.scope.names:
        return is_public
    if source not in _LISTS:
        _LISTS[source] = _AllReader(find, source, ()).read()
    listed = _LISTS[source]
    if listed is not None:
        return name in listed
    if is_public or source.mentions(f"'{name}'") or source.mentions(f'"{name}"'):
        return None
    return False


class _AllReader:
    """Works out `__all__` from literals, sums and other modules' lists. `None`: it takes more than that."""

    def __init__(self, find: FindModule, source: Source, importers: tuple[Source, ...]) -> None:
        self._find = find
        self._source = source
        self._importers = importers
        self._names: set[str] | None = None

    def read(self) -> set[str] | None:
        for statement in all_statements(self._source.tree):
            if not _changes_all(self._source, statement):
                continue
            if statement not in self._source.tree.body:
                return None
            match statement:
                case ast.Assign([ast.Name()], value) | ast.AnnAssign(value=value):
                    self._names = self._evaluate(value)
                case ast.AugAssign(op=ast.Add(), value=added) | ast.Expr(
                    ast.Call(ast.Attribute(attr="extend" | "append"), [added])
                ):
                    self._names = self._union([ast.Name(_ALL), added])
                case ast.ImportFrom():
                    self._names = self._imported(_ALL)
                case _:
                    return None
        return self._names

    def _evaluate(self, node: ast.expr | None) -> set[str] | None:
        match node:
            case ast.Constant(str(name)):
                return {name}
            case ast.Name(name):
                return self._names if name == _ALL else self._imported(name)
            case ast.Attribute(owner, "__all__") if path := dotted(owner):
                binding = self._source.scope.only(path[0])
                # A package has its submodules without importing them by name.
                first = binding.imported_name if binding else f"{self._source.name}.{path[0]}"
                return self._list_of(".".join((first, *path[1:])))
            case ast.List(items) | ast.Tuple(items):
                return self._union(items)
            case ast.BinOp(left, ast.Add(), right):
                return self._union([left, right])
            case ast.Starred(inner) | ast.Call(ast.Name("list" | "tuple" | "sorted"), [inner]):
                return self._evaluate(inner)
        return None

    def _union(self, nodes: list[ast.expr]) -> set[str] | None:
        names: set[str] = set()
        for part in map(self._evaluate, nodes):
            if part is None:
                return None
            names |= part
        return names

    def _imported(self, name: str) -> set[str] | None:
        binding = self._source.scope.only(name)
        if binding is None or binding.attribute != _ALL:
            return None
        return self._list_of(binding.module)

    def _list_of(self, module: str) -> set[str] | None:
        other = self._find(module)
        if other is None or other in self._importers:
            return None
        return _AllReader(self._find, other, (*self._importers, self._source)).read()


def _changes_all(source: Source, statement: ast.stmt) -> bool:
    """Whether a statement binds `__all__`, or does anything with it but ask what it holds."""
    if any(binding.node is statement for binding in source.scope.names.get(_ALL, ())):
        return True
    if not isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign | ast.Delete):
        return False
    if not source.spells(statement, _ALL):
        return False
    nodes = (node for part in own_expressions(statement) for node in ast.walk(part))
    return any(isinstance(node, ast.Name) and node.id == _ALL for node in nodes)


def lazy_homes(source: Source, name: str) -> Iterator[str]:
    """Give the modules that a table such as transformers' `_import_structure` has for a name."""
    for key, value in _table_entries(source):
        for names, home in ((value, key), (key, value)):
            if name in _constants(names) and isinstance(home, ast.Constant) and isinstance(home.value, str):
                yield f"{source.package}.{home.value.lstrip('.')}"
                yield home.value


def likeliest_first(stars: list[Binding], name: str) -> list[Binding]:
    """Sort star imports so that `llama` comes first for `LlamaModel`.

    The names of a lazy module are unique, so the order only saves time.
    """

    def likeness(star: Binding) -> int:
        last = star.module.rpartition(".")[2].replace("_", "")
        return len(last) if last in name.lower() else 0

    return sorted(stars, key=likeness, reverse=True)


def _table_entries(source: Source) -> Iterator[tuple[ast.expr | None, ast.expr]]:
    for node in all_statements(source.tree):
        table = assigned_value(node)
        if isinstance(table, ast.Dict):
            yield from zip(table.keys, table.values, strict=True)
        match node:
            case ast.Assign(targets=[ast.Subscript(slice=key)], value=value):
                yield key, value
            case ast.Expr(ast.Call(ast.Attribute(ast.Subscript(slice=key), "extend" | "append"), [value])):
                yield key, value


def _constants(node: ast.AST | None) -> list[object]:
    """The values of a constant, or of the constants in a list, tuple or set."""
    if isinstance(node, ast.Constant):
        return [node.value]
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [item.value for item in node.elts if isinstance(item, ast.Constant)]
    return []
