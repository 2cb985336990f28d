"""Which functions and top levels of a port may lead to a registration, going by names alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ... import files
from ...pysource.aliases import callee_name
from ...pysource.bindings import STAR, DottedName, Function, import_bindings
from ...pysource.source import Source
from .calls import FILLING_METHODS
from .port import Port


@dataclass(eq=False)
class CodeBody:
    """A module's top level, or one function or method in it."""

    module: Source
    path: DottedName
    """The names of its classes and its own; empty for the top level."""
    node: Function | ast.Module
    calls: set[str] = field(default_factory=set)
    """The last part of each name that it calls."""
    imports: set[str] = field(default_factory=set)
    """The dotted name of each thing that it imports, and of the module that it is from."""
    registers: bool = False
    assigns: bool = False
    """Whether it may set an attribute of something imported."""
    fills_list: bool = False
    """Whether it assigns to a slice, as in `cls.FEATURES[:] = features`."""
    is_used: bool = False
    """Whether another body calls or imports it."""

    @property
    def line(self) -> int:
        """The line of its `def`; 0 for a top level."""
        return getattr(self.node, "lineno", 0)

    @property
    def called_as(self) -> str | None:
        """The name that a call of it ends in, which for `__init__` is that of its class."""
        return next((name for name in reversed(self.path) if name != "__init__"), None)


def bodies(module: Source, sites: Sequence[ast.Call]) -> list[CodeBody]:
    """Split a module into its top level and its outermost functions. `sites` are its registration calls."""
    top_level: list[ast.AST] = []
    functions = list(_functions(module.tree, (), top_level))
    found = [_described(CodeBody(module, (), module.tree), top_level, sites)]
    for path, node in functions:
        found.append(_described(CodeBody(module, path, node), list(ast.walk(node)), sites))
    return found


def _functions(node: ast.AST, path: DottedName, rest: list[ast.AST]) -> Iterator[tuple[DottedName, Function]]:
    """The outermost functions below a node. Every node outside them is added to `rest`."""
    for child in ast.iter_child_nodes(node):
        for decorator in getattr(child, "decorator_list", ()):
            rest.append(decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], []))
        if isinstance(child, Function):
            yield (*path, child.name), child
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, (*path, child.name), rest)
        elif isinstance(child, ast.expr):
            rest += ast.walk(child)
        else:
            rest.append(child)
            yield from _functions(child, path, rest)


def _described(body: CodeBody, nodes: list[ast.AST], sites: Sequence[ast.Call]) -> CodeBody:
    assigned_owners = set()
    for node in nodes:
        if isinstance(node, ast.Call):
            callee = callee_name(node.func)
            body.calls.add(_last_part(callee))
            if callee.endswith(FILLING_METHODS) and callee.partition(".")[0] in body.module.scope.names:
                assigned_owners.add(callee.partition(".")[0])
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            assigned_owners.add(callee_name(node).partition(".")[0])
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            owner = callee_name(node.value).partition(".")[0]
            if isinstance(node.slice, ast.Slice):
                body.fills_list = True
            elif owner in body.module.scope.names or isinstance(node.slice, ast.Constant):
                assigned_owners.add(owner)
        elif isinstance(node, ast.Import):
            body.imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for binding in import_bindings(node, body.module.package):
                body.imports.update([binding.module, binding.imported_name])
    body.registers = not set(sites).isdisjoint(nodes)
    body.assigns = "setattr" in body.calls or bool(assigned_owners - {"self", "cls"})
    return body


class Callers:
    """Finds who calls or imports what, among some files. It searches their text first, to parse few."""

    def __init__(self, port: Port, paths: Sequence[Path]) -> None:
        self._port = port
        self._texts = {path: files.read_bytes(path) for path in paths}
        self._bodies: dict[Source, list[CodeBody]] = {}

    def bodies(self, path: Path) -> list[CodeBody]:
        """List the bodies in a file; none if it cannot be parsed."""
        module = self._port.open(path)
        if module is None:
            return []
        if module not in self._bodies:
            self._bodies[module] = bodies(module, self._port.sites[module])
        return self._bodies[module]

    def registering(self) -> list[CodeBody]:
        """List the bodies that hold a registration call."""
        paths = [path for path, text in self._texts.items() if self._port.may_register(text)]
        return [body for path in paths for body in self.bodies(path) if body.registers]

    def assigning(self, paths: Sequence[Path]) -> list[CodeBody]:
        """List the bodies in some files that may set an attribute or an entry of something imported."""
        return [body for path in paths for body in self.bodies(path) if body.assigns]

    def listing(self, methods: Sequence[CodeBody]) -> list[CodeBody]:
        """List the bodies that make objects with these methods, or fill a list beside their callers."""
        classes = {body.path[0] for body in methods if len(body.path) > 1}
        words = [name.encode() for name in classes]
        near = [path for path, text in self._texts.items() if any(word in text for word in words)]
        found = [body for path in near for body in self.bodies(path) if not classes.isdisjoint(body.calls)]
        for module in {user.module for method in methods for user in self._users(method) if user.path}:
            found += [body for body in self._bodies[module] if body.fills_list]
        return found

    def top_levels_calling(self, functions: Sequence[CodeBody]) -> list[CodeBody]:
        """List the top levels that may call one of these functions, directly or not."""
        found = list(functions)
        for callee in found:
            if callee.path:
                found += [user for user in self._users(callee) if user not in found]
        return [body for body in found if not body.path]

    def leading_to(self, starts: Sequence[CodeBody]) -> list[CodeBody]:
        """List the bodies that may reach one of `starts`. Those that none of the others uses come first."""
        found = set(starts)
        waiting = list(starts)
        while waiting:
            callee = waiting.pop()
            users = list(self._users(callee))
            callee.is_used = bool(users)
            # Whoever imports an adaptor may choose when it runs; whoever imports them is just the program.
            if callee.path:
                waiting += [user for user in users if user not in found]
            found.update(users)
        places: dict[Path | None, int] = {path: place for place, path in enumerate(self._texts)}
        return sorted(found, key=lambda body: (body.is_used, places[body.module.file], body.line))

    def _users(self, callee: CodeBody) -> Iterator[CodeBody]:
        for path in self._files_naming(callee):
            candidates = self.bodies(path)
            imported = {_last_part(name) for body in candidates for name in body.imports}
            yield from (body for body in candidates if body is not callee and _uses(body, callee, imported))

    def _files_naming(self, callee: CodeBody) -> list[Path]:
        word = (callee.called_as or _last_part(callee.module.name)).encode()
        paths = [path for path, text in self._texts.items() if word in text]
        if callee.path:
            return paths
        import_of_it = re.compile(rb"(import|from) .*\b%b\b(?!\.)" % re.escape(word))
        return [path for path in paths if import_of_it.search(self._texts[path])]


def _uses(user: CodeBody, callee: CodeBody, imported: set[str]) -> bool:
    """`imported` has the last part of each name that the user's file imports."""
    if not callee.path:
        return callee.module.name in user.imports
    if callee.called_as not in user.calls:
        return False
    if user.module is callee.module or imported & {callee.path[0], _last_part(callee.module.name), STAR}:
        return True
    # A method may be called on an object from anywhere, as the features in a list are.
    return len(callee.path) > 1 and callee.registers


def _last_part(dotted: str) -> str:
    return dotted.rpartition(".")[2]
