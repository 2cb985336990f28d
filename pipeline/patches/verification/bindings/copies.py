"""Judge by its text whether a function of baked source is a true copy of another.

The baker's own account of a copy is not asked: this is the check on it.
"""

from __future__ import annotations

import ast
import importlib.util
import symtable
from collections.abc import Iterator, Sequence
from pathlib import Path

from .... import files
from ....errors import InputError
from ....formats.bindings import FunctionCode
from ....formats.capture import HOME
from ....pysource.source import parse_quietly
from ...results import Baked
from .snapshots import GENERATED

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_ORIGINAL = f"{GENERATED}_original_"
_NOT_RUN = ("annotation", "returns", "type_comment", "kind")


class FunctionTexts:
    """Finds the text of the functions that ran, in the original source and in an overlay."""

    def __init__(self, baked: Baked, overlay: Path) -> None:
        self._baked = {str(overlay.absolute() / file.path): file.new for file in baked.files}
        self._retired = {place for record in baked.records for place in record.retired}
        self._functions: dict[str, dict[int, list[_Function]]] = {}

    def shared_globals(
        self, original: FunctionCode, copy: FunctionCode, homes: Sequence[str]
    ) -> list[tuple[str, str]] | None:
        """Pair the globals that two functions must agree in; `None` if their text differs.

        `homes` are the copy's names for the original's module.
        """
        theirs = self._find(original)
        ours = self._find(copy)
        if theirs is None or ours is None:
            return None
        matcher = _CopyMatcher(original, copy, self._retired_lines(original.file), homes)
        if not matcher.match(theirs, ours):
            return None
        names = sorted(set(_globals_of(theirs)) & matcher.unchanged | set(matcher.renamed))
        return [(name, matcher.renamed.get(name, name)) for name in names if name not in matcher.borrowed]

    def _retired_lines(self, file: str) -> set[int]:
        places = (place.rpartition(":") for place in self._retired)
        return {int(line) for label, _, line in places if file.endswith(f"/{label}")}

    def _find(self, code: FunctionCode) -> _Function | None:
        if code.file not in self._functions:
            by_line = self._functions.setdefault(code.file, {})
            for node in ast.walk(self._parse(code.file)):
                if isinstance(node, _Function):
                    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                    by_line.setdefault(first, []).append(node)
        found = self._functions[code.file].get(code.line, [])
        named = [node for node in found if getattr(node, "name", "<lambda>") == code.name]
        return named[0] if len(named) == 1 else None

    def _parse(self, file: str) -> ast.Module:
        try:
            tree = parse_quietly(self._baked.get(file) or files.read_bytes(Path(file)))
        except (InputError, OSError, SyntaxError):
            # Code that `exec` has made has no text, and equals only the very same code.
            return ast.Module([], [])
        if b"_kiln_class" in self._baked.get(file, b""):
            _WithoutRealClasses().visit(tree)
        return tree


class _CopyMatcher:
    """Compares two functions node by node, and notes where the copy gets each name from."""

    def __init__(
        self, original: FunctionCode, copy: FunctionCode, retired: set[int], homes: Sequence[str]
    ) -> None:
        self.borrowed: set[str] = set()
        """The names that the copy's first lines take from the original's module."""
        self.renamed: dict[str, str] = {}
        """The names that they take from another global of the copy's module."""
        self.unchanged: set[str] = set()
        self._original = original
        self._copy = copy
        self._retired = retired
        self._own_module = {f"{GENERATED}_{original.home.replace('.', '_')}", *homes}

    def match(self, theirs: _Function, ours: _Function) -> bool:
        """Say whether the parameters and the body are the same. Defaults are compared as live values."""
        if type(theirs) is not type(ours) or _parameters(theirs) != _parameters(ours):
            return False
        their_body = _body(theirs)
        our_body = _body(ours)
        added = len(our_body) - len(their_body)
        if added < 0 or not all(map(self._is_prologue, our_body[:added])):
            return False
        return self._same(their_body, our_body[added:])

    def _is_prologue(self, statement: ast.AST) -> bool:
        match statement:
            case ast.ImportFrom(module=module, names=names, level=0):
                self.borrowed.update(alias.name for alias in names)
                is_own = module == self._original.home
                return (is_own or module == "builtins") and not any(alias.asname for alias in names)
            case ast.Import(names=[ast.alias(name=module, asname=str(alias))]):
                self._own_module.add(alias)
                return module == self._original.home and alias.startswith(GENERATED)
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name(id=other)):
                self.renamed[name] = other
                return True
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self.borrowed.add(name)
                return self._is_own_global(value, name)
        return False

    def _is_own_global(self, node: object, name: str) -> bool:
        match node:
            case ast.Attribute(value=ast.Name(id=module), attr=attribute):
                return module in self._own_module and attribute == name
        return False

    def _same(self, theirs: object, ours: object) -> bool:
        match theirs, ours:
            case list(their_items), list(our_items):
                return len(their_items) == len(our_items) and all(map(self._same, their_items, our_items))
            case ast.stmt(lineno=line), ast.Pass() if line in self._retired:
                return True
            case ast.Global(), ast.Pass() if HOME in self._own_module:
                return True
            case ast.Name(id=name), ast.Name(id=other) if name == other:
                self.unchanged.add(name)
                return True
            case ast.Name(id=name), _ if self._is_own_global(ours, name):
                return True
            case ((ast.Name(id=name) | ast.Attribute(attr=name)), ast.Name(id=other)):
                # In the original's own text, its name has come to mean a patch or a proxy.
                return other.startswith(_ORIGINAL) and other.endswith(f"_{name}")
            case ast.Compare(left, [ast.Is()], [right]), ast.Compare(first, [ast.Eq()], [second]):
                return self._same_sides([left, right], [first, second])
            case ast.Compare(left, [ast.IsNot()], [right]), ast.Compare(first, [ast.NotEq()], [second]):
                return self._same_sides([left, right], [first, second])
            case ast.ImportFrom(), ast.ImportFrom():
                is_same = _imported(theirs, self._original) == _imported(ours, self._copy)
                return is_same and self._same(theirs.names, ours.names)
            case ast.AST(), ast.AST():
                fields = (field for field in theirs._fields if field not in _NOT_RUN)
                return type(theirs) is type(ours) and all(
                    self._same(getattr(theirs, field), getattr(ours, field)) for field in fields
                )
        return repr(theirs) == repr(ours)

    def _same_sides(self, theirs: list[ast.expr], ours: list[ast.expr]) -> bool:
        """Baking turns `type(x) is K` into `K == type(x)` where `K` may be a proxy."""
        return self._same(theirs, ours) or self._same(theirs[::-1], ours)


class _WithoutRealClasses(ast.NodeTransformer):
    """Takes out what baking adds to get at the real class behind a name."""

    def __init__(self) -> None:
        self._aliases: dict[str, ast.expr] = {}

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return _behind_real_class(node) or self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        match node.targets, _behind_real_class(node.value):
            case [ast.Name(id=alias)], ast.expr() as named if alias.startswith(GENERATED):
                self._aliases[alias] = named
                return None
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._aliases.get(node.id, node)


def _behind_real_class(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Call(func=ast.Name(id="getattr"), args=[named, ast.Constant(value="_kiln_class"), _]):
            return named
    return None


def _parameters(function: _Function) -> list[list[str]]:
    given = function.args
    groups: list[Sequence[ast.arg | None]] = [given.posonlyargs, given.args, given.kwonlyargs]
    groups += [[given.vararg], [given.kwarg]]
    return [[parameter.arg for parameter in group if parameter] for group in groups]


def _body(function: _Function) -> list[ast.AST]:
    if isinstance(function, ast.Lambda):
        return [function.body]
    skipped = int(ast.get_docstring(function, clean=False) is not None)
    return [*function.body[skipped:]]


def _imported(statement: ast.ImportFrom, code: FunctionCode) -> str:
    name = "." * statement.level + (statement.module or "")
    try:
        return importlib.util.resolve_name(name, code.package)
    except ImportError:
        return name


def _globals_of(function: _Function) -> Iterator[str]:
    """Yield the names that a function's text does not bind, as Python's compiler finds them."""
    try:
        tables = symtable.symtable(ast.unparse(function), "<copy>", "exec").get_children()
    except SyntaxError:
        # `nonlocal` needs the function around it.
        yield from (node.id for node in ast.walk(function) if isinstance(node, ast.Name))
        return
    for table in tables:
        tables += table.get_children()
        yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global())
