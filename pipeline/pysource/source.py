"""One module: where it lies, its text, and its syntax tree, each read when it is first needed."""

from __future__ import annotations

import ast
import functools
import importlib.machinery
import io
import re
import sys
import tokenize
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import files
from ..errors import InputError
from ..files.filesystem import kind_of
from ..installation import is_environment_root
from .bindings import Scope, all_statements, position

_COMPILED_SUFFIXES = (*importlib.machinery.EXTENSION_SUFFIXES, ".pyd")
# A top-level `def` or `class` with its body.
_DEFINITION = re.compile(rb"\n(?:def |async |class \w+([^:]*))[^\n]*(?:\n+[ \t#)][^\n]*)*")
_CLASS_LEVEL = re.compile(rb"\n(?:    |\t)(?:@|\w+(?::[^=\n]*)? = )([^\n]*)")
_ASSIGNED_ATTRIBUTE = re.compile(rb"\.(?<!\bself\.)(\w+) ?[-+*/|]?=[^=]")
_SET_ATTRIBUTE = re.compile(rb"""setattr\([\w.\s]+,\s*["'](\w+)""")
_IMPORT = re.compile(rb"\n(?:from|import) [^\n]*(?:\n+[ \t)][^\n]*)*")


class SourceError(Exception):
    """Why the source cannot give what was asked of it, and perhaps how to mend that."""

    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message, fix)
        self.message = message
        self.fix = fix


class UnreadableSource(SourceError):
    """A module's file cannot be read, decoded or parsed."""

    def __init__(self, message: str, source: Source, cause: str, line: int | None = None) -> None:
        super().__init__(message)
        self.source = source
        self.cause = cause
        """What is wrong, without the file's name."""
        self.line = line


@dataclass(eq=False)
class Source:
    """A module. A namespace package and a compiled module have no `file`.

    Asking for its contents raises `UnreadableSource` if the file does not give them.
    """

    name: str
    root: Path
    file: Path | None = None
    folders: Sequence[tuple[Path, Path]] = ()
    """Where its submodules are, each folder with its import root."""
    content: Path | None = None
    """The file to read: `file`, or the saved original of a file that has been overwritten."""
    read: Callable[[Path], bytes] = field(default=files.read_bytes, repr=False)

    @property
    def compiled(self) -> bool:
        """Whether it has no source at hand: an extension, or a standard module that is not on the roots."""
        return self.file is None and not self.folders

    @property
    def shadowed(self) -> bool:
        """Whether a compiled twin is imported in place of its file, as Cython and mypyc leave one."""
        return self.file is not None and has_extension(self.file.with_suffix(""))

    @property
    def installed(self) -> bool:
        """Whether it comes with the interpreter, as a package or as Python itself."""
        return is_environment_root(self.root)

    @property
    def package(self) -> str:
        """The package that its relative imports start from."""
        if self.folders:
            return self.name
        return self.name.rpartition(".")[0]

    @property
    def label(self) -> str:
        """Its path below the import root, or its name if it has no file."""
        if self.file is None:
            return self.name
        return self.file.relative_to(self.root).as_posix()

    @functools.cached_property
    def data(self) -> bytes:
        """The bytes of its file."""
        if self.content is None:
            return b""
        try:
            return self.read(self.content)
        except InputError as error:
            cause = error.problems[0].message
            raise UnreadableSource(f"{self.label} {cause}", self, cause) from None

    @functools.cached_property
    def tree(self) -> ast.Module:
        """Its syntax tree."""
        place, line = self.label, None
        try:
            return parse_quietly(self.data)
        except SyntaxError as error:
            cause, line = error.msg, error.lineno
            if line:
                place += f":{line}"
        except ValueError as error:
            cause = str(error)
        except (RecursionError, MemoryError):
            cause = "it is nested too deeply for Python's parser"
        raise UnreadableSource(f"{place} cannot be parsed: {cause}", self, cause, line)

    @functools.cached_property
    def scope(self) -> Scope:
        """The bindings of its top level."""
        return Scope(self.tree.body, self.package)

    @functools.cached_property
    def encoding(self) -> str:
        """The encoding that Python reads it in."""
        lines = iter(self.data.splitlines(keepends=True))
        return tokenize.detect_encoding(lines.__next__)[0]

    @functools.cached_property
    def lines(self) -> list[str]:
        """Its lines with their own line ends, split only where Python splits."""
        try:
            text = self.data.decode(self.encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise UnreadableSource(f"{self.label} cannot be decoded: {error}", self, str(error)) from None
        return io.StringIO(text, newline="").readlines()

    def check(self) -> None:
        """Raise `UnreadableSource` now, if its file cannot be both decoded and parsed."""
        _ = self.lines, self.tree

    def release(self) -> None:
        """Let go of its text and its tree. They are read again if they are asked for."""
        for name in ("data", "lines", "tree", "scope"):
            vars(self).pop(name, None)

    def segment(self, node: ast.expr) -> str:
        """Give the text of an expression, with `\\n` line ends."""
        # `get_source_segment` splits all the text that it is given, so it is given only these lines.
        lines = [line.rstrip("\r\n") for line in self.lines[node.lineno - 1 : node.end_lineno]]
        span = ast.Pass(
            lineno=1, end_lineno=len(lines), col_offset=node.col_offset, end_col_offset=node.end_col_offset
        )
        return ast.get_source_segment("\n".join(lines), span) or ""

    def spells(self, statement: ast.stmt, text: str) -> bool:
        """Say whether the lines of a statement hold a string, which costs far less than a walk."""
        return text in "".join(self.lines[statement.lineno - 1 : statement.end_lineno])

    def top_level(self, node: ast.stmt | ast.expr) -> ast.stmt:
        """Give the top-level statement that a node of its tree is, or stands in."""
        ends = ((statement.end_lineno or 0, statement.end_col_offset or 0) for statement in self.tree.body)
        return next(
            statement for statement, end in zip(self.tree.body, ends, strict=True) if end > position(node)
        )

    @functools.cached_property
    def rebound(self) -> frozenset[str]:
        """The globals that a function may bind anew."""
        if not re.search(rb"global\s", self.data):
            return frozenset()
        declarations = (node for node in all_statements(self.tree) if isinstance(node, ast.Global))
        return frozenset(name for declaration in declarations for name in declaration.names)

    @functools.cached_property
    def writes_globals(self) -> bool:
        """Whether it may bind any name, through `globals()`."""
        return re.search(rb"""globals\(\)(\[[^\]\n"']+\] ?=[^=]|\.update\()""", self.data) is not None

    @functools.cached_property
    def assigned_attributes(self) -> frozenset[str]:
        """The attributes that its text seems to set, on anything but `self`."""
        names = [*_ASSIGNED_ATTRIBUTE.findall(self.data), *_SET_ATTRIBUTE.findall(self.data)]
        return frozenset(name.decode() for name in names)

    @functools.cached_property
    def outer_words(self) -> frozenset[str]:
        """The names that its top level may use or rename. Finding them costs far less than parsing."""
        outside = _DEFINITION.sub(_outside_of, b"\n" + self.data.replace(b"\r", b"\n"))
        renaming_imports = [statement for statement in _IMPORT.findall(outside) if b" as " in statement]
        searched = b" ".join([_IMPORT.sub(b"", outside), *renaming_imports])
        return frozenset(re.findall(r"\w+", searched.decode("utf-8", "replace")))

    @functools.cached_property
    def mentions(self) -> Callable[[str], bool]:
        """A test of whether its text holds a string. Large modules are asked the same many times."""
        return functools.cache(lambda text: text.encode() in self.data)

    @functools.cached_property
    def is_lazy(self) -> bool:
        """Whether it serves names on demand, as transformers' packages do."""
        if self.replaces_itself:
            return True
        if b"__getattr__" not in self.data:
            return False
        return re.search(rb"(?m)^(def )?__getattr__\b", self.data) is not None

    @functools.cached_property
    def extends_path(self) -> bool:
        """Whether it is a namespace package in the older style of `pkgutil`."""
        return b"extend_path(" in self.data

    @functools.cached_property
    def replaces_itself(self) -> bool:
        """Whether it puts another object in its own place in `sys.modules`."""
        return re.search(rb"sys\.modules\[__name__\]\s*=[^=]", self.data) is not None


def parse_quietly(text: str | bytes) -> ast.Module:
    """Parse source without the warnings, such as for an invalid escape, that are its author's to see."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def _outside_of(definition: re.Match[bytes]) -> bytes:
    """What runs at import: of a class, its bases and the decorators and assignments of its body."""
    if definition[1] is None:
        return b""
    return b" ".join([b"\n(", definition[1], *_CLASS_LEVEL.findall(definition[0])])


def has_extension(stem: Path) -> bool:
    """Say whether a compiled module lies at a path that is given without its suffix."""
    return any(kind_of(f"{stem}{suffix}") == "file" for suffix in _COMPILED_SUFFIXES)


def is_standard(module: str) -> bool:
    """Say whether a module belongs to the standard library."""
    return top_package(module) in sys.stdlib_module_names


def is_foundation(module: str) -> bool:
    """Say whether a module is of the standard library or of torch, which never import a project's code."""
    return is_standard(module) or top_package(module) == "torch"


def module_name(path: str) -> str:
    """Name the module in a file, source or compiled, by its path below the import root."""
    *folders, file = path.split("/")
    return ".".join([*folders, file.partition(".")[0]]).removesuffix(".__init__")


def top_package(module: str) -> str:
    """Give the first part of a dotted name."""
    return module.partition(".")[0]


def with_parents(module: str) -> list[str]:
    """List the modules that importing one runs, outermost first."""
    parts = module.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
