"""Which functions and top levels of a port may lead to a registration, going by names alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import files
from .calls import callee_name
from .modules import Module, Modules


@dataclass(eq=False)
class Body:
    """A module's top level, or one function or method in it."""

    module: Module
    path: tuple[str, ...]
    """The names of its classes and its own; empty for the top level."""
    node: ast.stmt | ast.Module
    calls: set[str]
    """The last part of each name that it calls."""
    imports: set[str]
    """The dotted name of each thing that it imports, and of the module that it is from."""
    registers: bool
    assigns: bool
    """Whether it may set an attribute of something imported."""
    is_used: bool = False
    """Whether another body calls or imports it."""

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 0)

    @property
    def called_as(self) -> str | None:
        return next((name for name in reversed(self.path) if name != "__init__"), None)


def bodies(module: Module) -> list[Body]:
    top: list[ast.AST] = []
    functions = list(_functions(module.tree, (), top))
    inner = [_body(module, path, node, list(ast.walk(node))) for path, node in functions]
    return [_body(module, (), module.tree, top), *inner]


def _functions(
    node: ast.AST, path: tuple[str, ...], rest: list[ast.AST]
) -> Iterator[tuple[tuple[str, ...], ast.stmt]]:
    """The outermost functions below a node. Every node outside them is added to `rest`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield (*path, child.name), child
        elif isinstance(child, ast.expr):
            rest += ast.walk(child)
        else:
            rest.append(child)
            yield from _functions(
                child, (*path, child.name) if isinstance(child, ast.ClassDef) else path, rest
            )


def _body(module: Module, path: tuple[str, ...], root: ast.stmt | ast.Module, nodes: list[ast.AST]) -> Body:
    imports: set[str] = set()
    calls, owners = set(), set()
    for node in nodes:
        if isinstance(node, ast.Call):
            calls.add(callee_name(node.func).rpartition(".")[2])
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            owners.add(callee_name(node).partition(".")[0])
        elif isinstance(node, ast.Import):
            imports.update(each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = module.absolute(node)
            imports.update([base, *(f"{base}.{each.name}" for each in node.names)])
    registers = not set(module.sites).isdisjoint(nodes)
    return Body(
        module, path, root, calls, imports, registers, "setattr" in calls or bool(owners - {"self", "cls"})
    )


class Callers:
    """Searches the text of the files first, since most need no parsing."""

    def __init__(self, modules: Modules, paths: Sequence[Path]) -> None:
        self._modules = modules
        self._texts = {path: files.read_bytes(path) for path in paths}
        self._bodies: dict[Module, list[Body]] = {}

    def bodies(self, path: Path) -> list[Body]:
        if (module := self._modules.at(path)) is None:
            return []
        if module not in self._bodies:
            self._bodies[module] = bodies(module)
        return self._bodies[module]

    def registering(self) -> list[Body]:
        paths = [path for path, text in self._texts.items() if self._modules.may_register(text)]
        return [body for path in paths for body in self.bodies(path) if body.registers]

    def leading_to(self, starts: Sequence[Body]) -> list[Body]:
        """The bodies that may reach one of `starts`. Those that none of the others uses come first."""
        found, waiting = set(starts), list(starts)
        while waiting:
            callee = waiting.pop()
            users = list(self._users(callee))
            callee.is_used = bool(users)
            # Whoever imports an adaptor may choose when it runs; whoever imports them is just the program.
            waiting += [each for each in users if each not in found and callee.path]
            found.update(users)
        order = {path: place for place, path in enumerate(self._texts)}
        return sorted(found, key=lambda body: (body.is_used, order[body.module.path], body.line))

    def _users(self, callee: Body) -> Iterator[Body]:
        package = callee.module.name.rpartition(".")[2]
        word = (callee.called_as or package).encode()
        for path, text in self._texts.items():
            if word in text and (
                callee.path or re.search(rb"(import|from) .*\b%b\b(?!\.)" % re.escape(word), text)
            ):
                candidates = self.bodies(path)
                imported = {name.rpartition(".")[2] for body in candidates for name in body.imports}
                yield from (
                    each for each in candidates if each is not callee and _uses(each, callee, imported)
                )


def _uses(user: Body, callee: Body, imported: set[str]) -> bool:
    if not callee.path:
        return callee.module.name in user.imports
    if callee.called_as not in user.calls:
        return False
    in_sight = user.module is callee.module or not imported.isdisjoint(
        [callee.path[0], callee.module.name.rpartition(".")[2], "*"]
    )
    # A method may be called on an object from anywhere, as the features in a list are.
    return in_sight or (len(callee.path) > 1 and callee.registers)
