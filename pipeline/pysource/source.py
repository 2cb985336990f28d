"""Modules found on import roots, as the import system would find them, and parsed on demand."""

from __future__ import annotations

import ast
import functools
import importlib.machinery
import io
import re
import sys
import tokenize
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import files
from ..errors import InputError
from ..files.reading import kind_of
from ..installation import is_environment_root
from .bindings import Scope, all_statements

_COMPILED_SUFFIXES = (*importlib.machinery.EXTENSION_SUFFIXES, ".pyd")
# A top-level `def` or `class` with its body.
_DEFINITION = re.compile(rb"\n(?:def |async |class \w+([^:]*))[^\n]*(?:\n+[ \t#)][^\n]*)*")
_CLASS_LEVEL = re.compile(rb"\n(?:    |\t)(?:@|\w+(?::[^=\n]*)? = )([^\n]*)")
_IMPORT = re.compile(rb"\n(?:from|import) [^\n]*(?:\n+[ \t)][^\n]*)*")


class Unbakeable(Exception):
    """Why a patch cannot be honoured. It becomes that patch's `Failure`, and the others go on."""

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message, fix)
        self.message, self.fix = message, fix


class NotInlined(Exception):
    """Why a patch is bound by reference instead."""


@dataclass(eq=False)
class Source:
    """A module. A namespace package and a compiled module have no `file`."""

    name: str
    root: Path
    file: Path | None = None
    folders: Sequence[tuple[Path, Path]] = ()
    """Where its submodules are, each folder with its import root."""
    content: Path | None = None
    """The file to read: `file`, or the saved original of a file that has been overwritten."""

    @property
    def compiled(self) -> bool:
        return self.file is None and not self.folders

    @property
    def shadowed(self) -> bool:
        """Whether a compiled twin is imported in place of its file, as Cython and mypyc leave one."""
        return self.file is not None and _has_extension(self.file.with_suffix(""))

    @property
    def installed(self) -> bool:
        return is_environment_root(self.root)

    @property
    def package(self) -> str:
        return self.name if self.folders else self.name.rpartition(".")[0]

    @property
    def label(self) -> str:
        """Its path below the import root."""
        return self.file.relative_to(self.root).as_posix() if self.file else self.name

    @functools.cached_property
    def data(self) -> bytes:
        try:
            return files.read_bytes(self.content) if self.content else b""
        except InputError as error:
            raise Unbakeable(f"{self.label} {error.problems[0].message}") from None

    @functools.cached_property
    def tree(self) -> ast.Module:
        try:
            return parse_quietly(self.data)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = f":{error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
            cause = error.msg if isinstance(error, SyntaxError) else str(error) or "it is nested too deeply"
            raise Unbakeable(f"{self.label}{line} cannot be parsed: {cause}") from None

    @functools.cached_property
    def scope(self) -> Scope:
        return Scope(self.tree.body, self.package)

    @functools.cached_property
    def encoding(self) -> str:
        return tokenize.detect_encoding(io.BytesIO(self.data.replace(b"\r", b"\n", 2)).readline)[0]

    @functools.cached_property
    def lines(self) -> list[str]:
        """With their own line ends, and split only where Python splits."""
        try:
            return io.StringIO(self.data.decode(self.encoding), newline="").readlines()
        except (SyntaxError, UnicodeError) as error:
            raise Unbakeable(f"{self.label} cannot be decoded: {error}") from None

    @functools.cached_property
    def rebound(self) -> frozenset[str]:
        """The globals that a function may bind anew."""
        if not re.search(rb"global\s", self.data):
            return frozenset()
        statements = all_statements(self.tree)
        return frozenset(name for each in statements if isinstance(each, ast.Global) for name in each.names)

    @functools.cached_property
    def outer_words(self) -> frozenset[str]:
        """The names that its top level may use or rename. Finding them costs far less than parsing."""
        outside = _DEFINITION.sub(_outside_of, b"\n" + self.data.replace(b"\r", b"\n"))
        renamed = b" ".join(line for line in _IMPORT.findall(outside) if b" as " in line)
        return frozenset(
            re.findall(r"\w+", (_IMPORT.sub(b"", outside) + b" " + renamed).decode("utf-8", "replace"))
        )

    @functools.cached_property
    def mentions(self) -> Callable[[str], bool]:
        """Whether its text holds a string. Large modules are asked the same many times."""
        return functools.cache(lambda text: text.encode() in self.data)

    @functools.cached_property
    def is_lazy(self) -> bool:
        """Whether it serves names on demand, as transformers' packages do."""
        serves = b"__getattr__" in self.data and re.search(rb"(?m)^(def )?__getattr__\b", self.data)
        return self.replaces_itself or bool(serves)

    @functools.cached_property
    def extends_path(self) -> bool:
        """Whether it is a namespace package in the older style of `pkgutil`."""
        return b"extend_path(" in self.data

    @functools.cached_property
    def replaces_itself(self) -> bool:
        return re.search(rb"sys\.modules\[__name__\]\s*=[^=]", self.data) is not None


class Finder:
    def __init__(self, roots: Iterable[Path], substitutes: Mapping[Path, Path | None]) -> None:
        self.roots = list(dict.fromkeys(roots))
        self._substitutes = substitutes
        self._found: dict[str, Source | None] = {}
        self.packages: dict[str, list[Source]] = {}
        """The modules of each package that has been listed."""

    def find(self, name: str) -> Source | None:
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def known(self, name: str, root: Path, file: Path) -> Source | None:
        """Like `find`, for a plain module whose file has just been listed, which spares the search."""
        if name not in self._found and (content := self._substitutes.get(file, file)):
            self._found[name] = Source(name, root, file, (), content)
        return self._found.get(name)

    def folders_of(self, parent: str) -> Sequence[tuple[Path, Path]]:
        if not parent:
            return [(root, root) for root in self.roots]
        package = self.find(parent)
        if package and package.folders and package.extends_path:
            outer, _, last = parent.rpartition(".")
            return [(folder / last, root) for folder, root in self.folders_of(outer)]
        return package.folders if package else ()

    def _search(self, name: str) -> Source | None:
        parent, _, last = name.rpartition(".")
        if not last.isidentifier():
            return None
        if name in sys.builtin_module_names:
            return Source(name, Path())
        portions = []
        for folder, root in self.folders_of(parent):
            package = folder / last
            is_folder = files.is_dir(package)
            if is_folder and (content := self.content(package / "__init__.py")):
                return Source(name, root, package / "__init__.py", [(package, root)], content)
            if content := self.content(folder / f"{last}.py"):
                return Source(name, root, folder / f"{last}.py", (), content)
            if _has_extension(folder / last):
                return Source(name, root)
            if is_folder:
                portions.append((package, root))
        if is_standard(name) and not parent:
            return Source(name, Path())
        return Source(name, portions[0][1], None, portions) if portions else None

    def content(self, file: Path) -> Path | None:
        """The file to read for one on the roots; `None` if it is absent."""
        return self._substitutes.get(file, file) if files.is_file(file) else None


def parse_quietly(text: str | bytes) -> ast.Module:
    """Warnings about other people's source, such as an invalid escape, are not ours to show."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def _outside_of(definition: re.Match[bytes]) -> bytes:
    """Of a class: its bases, and the decorators and assignments of its body."""
    if definition[1] is None:
        return b""
    return b" ".join([b"\n(", definition[1], *_CLASS_LEVEL.findall(definition[0])])


def _has_extension(stem: Path) -> bool:
    return any(kind_of(f"{stem}{suffix}") == "file" for suffix in _COMPILED_SUFFIXES)


def is_standard(module: str) -> bool:
    return top_package(module) in sys.stdlib_module_names


def is_foundation(module: str) -> bool:
    """A patch may come from torch or the standard library, which neither import nor register its target."""
    return is_standard(module) or top_package(module) == "torch"


def top_package(module: str) -> str:
    return module.partition(".")[0]


def with_parents(module: str) -> list[str]:
    """The modules that importing one runs, outermost first."""
    parts = module.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
