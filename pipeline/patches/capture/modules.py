"""The Python files of a port: where they are, and their syntax."""

from __future__ import annotations

import ast
import itertools
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ... import files
from ...errors import Problem
from .calls import registration_calls


@dataclass(eq=False)
class Module:
    name: str
    path: Path
    label: str
    """Its path below its import root."""
    tree: ast.Module
    sites: list[ast.Call] = field(default_factory=list)
    """Its registration calls."""
    is_adaptor: bool = False
    """Whether it is there to patch, so that its assignments to imported things are patches too."""

    def absolute(self, node: ast.ImportFrom) -> str:
        """The module that a `from` statement names."""
        package = self.name.split(".") if self.path.stem == "__init__" else self.name.split(".")[:-1]
        start = package[: max(len(package) - node.level + 1, 0)] if node.level else []
        return ".".join([*start, *filter(None, [node.module])])

    def imported_by(self, node: ast.AST) -> list[str]:
        """The modules that an import statement may load, outermost first."""
        if isinstance(node, ast.Import):
            names = [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{self.absolute(node)}.{each.name}" for each in node.names]
        else:
            return []
        paths = [name.split(".") for name in names]
        return list(dict.fromkeys(".".join(parts[: i + 1]) for parts in paths for i in range(len(parts))))


class Modules:
    """Finds and parses each module once."""

    def __init__(self, roots: Sequence[Path], spellings: Sequence[str]) -> None:
        self.roots, self.spellings = list(roots), spellings
        self.problems: list[Problem] = []
        self._parsed: dict[Path, Module | None] = {}
        self._found: dict[str, Path | None] = {}
        self._words = [re.split(rb"\[.*\]|[*?.]", each.encode()) for each in spellings]

    def may_register(self, text: bytes) -> bool:
        """A file in UTF-16 hides its words, but it is no Python either, which has to be said."""
        return b"\0" in text or any(all(word in text for word in words) for words in self._words)

    def path_of(self, name: str) -> Path | None:
        """A module's file, or the folder of a namespace package."""
        if name not in self._found:
            bases = [root.joinpath(*name.split(".")) for root in self.roots if name]
            sources = (path for base in bases for path in (base / "__init__.py", base.with_suffix(".py")))
            found = next(filter(files.is_file, sources), None)
            self._found[name] = found or next(filter(files.is_dir, bases), None)
        return self._found[name]

    def named(self, name: str) -> Module | None:
        path = self.path_of(name)
        return self.at(path) if path and path.suffix == ".py" else None

    def if_parsed(self, name: str) -> Module | None:
        path = self.path_of(name)
        return self._parsed.get(path) if path else None

    def parsed(self) -> list[Module]:
        return [module for module in self._parsed.values() if module]

    def at(self, path: Path) -> Module | None:
        """`None` for a file that cannot be parsed, which `problems` then lists."""
        if path not in self._parsed:
            self._parsed[path] = self._parse(path)
        return self._parsed[path]

    def _parse(self, path: Path) -> Module | None:
        root = max(
            (each for each in self.roots if path.is_relative_to(each)), key=lambda each: len(each.parts)
        )
        relative = path.relative_to(root)
        data = files.read_bytes(path)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(data)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            # A file that names no registration function holds no call of one, whatever else is wrong with it.
            if self.may_register(data):
                reason = getattr(error, "msg", None) or error
                line = getattr(error, "lineno", None)
                self.problems.append(Problem(f"cannot be parsed: {reason}", relative.as_posix(), line))
            return None
        name = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
        module = Module(name, path, relative.as_posix(), tree)
        if self.may_register(data):
            module.sites = registration_calls(tree, self.spellings)
            module.is_adaptor = bool(module.sites)
        return module


def import_root(path: Path, sources: Sequence[Path]) -> Path | None:
    """The folder that a file is imported from: one of `sources`, or the one above its outermost package."""
    if given := [each for each in sources if path.is_relative_to(each)]:
        return max(given, key=lambda each: len(each.parts))
    named = itertools.takewhile(lambda folder: folder.name.isidentifier(), path.parents)
    packages = [folder for folder in named if files.is_file(folder / "__init__.py")]
    return packages[-1].parent if packages else None
