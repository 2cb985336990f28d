"""Record what Python code imports and opens, so that the cache knows what a result depends on."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ExtensionFileLoader, SourceFileLoader, SourcelessFileLoader
from types import CodeType, FrameType, ModuleType
from typing import Any
from zipimport import zipimporter

from ..formats.probe import WatchedReads
from ..installation import is_environment, is_installed, is_standard_library
from . import bytecode, mentions

FOLDER = os.path.dirname(os.path.abspath(__file__)) + os.sep
_PACKAGE = os.path.dirname(os.path.dirname(FOLDER)) + os.sep
_OWN_CODE = (FOLDER, f"{_PACKAGE}formats{os.sep}", f"{_PACKAGE}installation.py")
_LISTING_EVENTS = ("os.listdir", "os.scandir")
_EVENTS = frozenset(("open", "ctypes.dlopen", *_LISTING_EVENTS))
_PYTHON_GET_CODE = SourceFileLoader.get_code


class Watcher:
    """While it is started, modules are compiled from their true text, and every import is noted."""

    def __init__(self) -> None:
        self.files: dict[str, str | None] = {}
        """Each file read, with its SHA-256 where that is known."""
        self.changed_at: dict[str, int] = {}
        self.searched: dict[str, set[str]] = {}
        self.variables: set[str] = set()
        self.substitutes: dict[str, str] = {}
        """Files whose text is taken from another file."""
        self.store: str | None = None
        self._tested: set[str] = set()
        self._data_roots: tuple[str, ...] = ()
        self._written: set[str] = set()
        self._opened: set[str] = set()
        self._libraries: set[str] = set()
        self._listings: dict[str, list[str]] = {}
        self._adopted: list[WatchedReads] = []

    def start(self) -> None:
        """Begin to note imports."""
        SourceFileLoader.get_code = lambda loader, name: self._get_code(loader, name)  # type: ignore[method-assign,assignment,arg-type]
        sys.meta_path.insert(0, self)

    def stop(self) -> None:
        """Leave imports to Python again."""
        del SourceFileLoader.get_code
        sys.meta_path.remove(self)

    @contextmanager
    def watching_data(self, roots: Iterable[str]) -> Iterator[None]:
        """Also note what is opened or listed below these folders or beside code, and libraries loaded."""
        self.watch_data(roots)
        try:
            yield
        finally:
            _audit_listeners().pop()

    def watch_data(self, roots: Iterable[str]) -> None:
        """Do as `watching_data` does, for the rest of the process."""
        self._data_roots = tuple(roots)
        self._opened, self._written, self._libraries, self._listings = set(), set(), set(), {}
        _audit_listeners().append(self._audit)

    def adopt(self, reads: WatchedReads) -> None:
        """Count what another process has read as read here."""
        self._adopted.append(reads)

    def note_script(self, path: str) -> None:
        """Note a file of the user's that runs without being imported."""
        path = os.path.abspath(path)
        if path in self.files or is_environment(path) or not os.path.isfile(path):
            return
        self.files[path] = None
        if path.endswith(".py"):
            with open(path, "rb") as stream:
                self.note_mentions(path, stream.read())

    def note_startup(self) -> None:
        """Note what Python imported before: `sitecustomize`, and the finders of editable installs."""
        for path in _files_of_loaders(SourceFileLoader):
            self.files[path], self.changed_at[path] = None, os.stat(path).st_ctime_ns

    def note_shadowing(self, roots: Iterable[str]) -> None:
        """Note that a new file in a root would take the place of a module that is loaded already."""
        loaded = {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names
        for root in roots:
            self.searched.setdefault(root, set()).update(loaded)

    def note_mentions(self, path: str, source: bytes) -> None:
        """Note the variables and the paths that a module's text names."""
        self.variables |= mentions.variables(source)
        for spelt in mentions.tested_paths(source):
            self._tested |= {
                os.path.abspath(os.path.join(base, spelt)) for base in ("", os.path.dirname(path))
            }

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> None:
        """Note where an import looks, and leave the finding to the other finders."""
        for folder in sys.path if path is None else path:
            inside_package = path is not None and is_installed(folder)
            if not inside_package and not is_standard_library(folder):
                self.searched.setdefault(os.path.abspath(folder), set()).add(name.rpartition(".")[2])

    def is_current(self) -> bool:
        """Say whether every module loaded so far is still as it is on disk."""
        try:
            return all(os.stat(path).st_ctime_ns == time for path, time in self.changed_at.items())
        except OSError:
            return False

    def report(self) -> WatchedReads:
        """Give all that was read so far."""
        reads = self._own_reads()
        for other in self._adopted:
            reads.files |= other.files
            reads.kinds |= other.kinds
            reads.listings |= other.listings
            for folder, names in other.searched.items():
                reads.searched[folder] = sorted({*names, *reads.searched.get(folder, ())})
            reads.variables = sorted({*reads.variables, *other.variables})
        return reads

    def note_scripts(self) -> None:
        """Note the main script, and the modules that a loader such as pytest's has run."""
        for path in module_files():
            self.note_script(path)

    def _own_reads(self) -> WatchedReads:
        beside_code = {os.path.dirname(path) for path in self.files if not is_installed(path)}
        roots = tuple(os.path.join(root, "") for root in (*self._data_roots, *python_path(), *beside_code))
        opened = {path for path in self._opened - self._written if path.startswith(roots)}
        binary = _files_of_loaders(ExtensionFileLoader, SourcelessFileLoader, zipimporter)
        files = dict.fromkeys([*filter(os.path.isfile, opened | self._libraries - self._written), *binary])
        # A module that was generated and then imported follows from the code that wrote it.
        generated = self._written & self.files.keys()
        files |= {path: sha for path, sha in self.files.items() if path not in generated}
        scratch = {os.path.dirname(path) for path in generated if not path.startswith(self._data_roots)}
        asked_for = opened | self._tested - self._written
        return WatchedReads(
            files={path: sha for path, sha in files.items() if _is_input(path)},
            kinds={
                path: _kind_of(path) for path in asked_for if path not in files and path.startswith(roots)
            },
            listings={
                folder: names for folder, names in self._listings.items() if f"{folder}/".startswith(roots)
            },
            searched={
                folder: sorted(names) for folder, names in self.searched.items() if folder not in scratch
            },
            variables=sorted(self.variables),
        )

    def _get_code(self, loader: SourceFileLoader, name: str) -> CodeType | None:
        path = os.path.abspath(loader.path)
        if is_standard_library(path):
            return _PYTHON_GET_CODE(loader, name)
        actual = self.substitutes.get(os.path.realpath(path), path) if self.substitutes else path
        self.changed_at[actual] = os.stat(actual).st_ctime_ns
        installed = is_installed(path)
        if installed and actual == path and bytecode.pyc_is_sound(path):
            self.files[path] = None
            return _PYTHON_GET_CODE(loader, name)
        source = loader.get_data(actual)
        self.files[actual] = hashlib.sha256(source).hexdigest()
        if not installed and not path.startswith(_OWN_CODE):
            self.note_mentions(path, source)
        return bytecode.compile_source(source, path, self.store)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        target = os.curdir if arguments[0] is None else arguments[0]
        if not isinstance(target, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(target))
        if is_environment(path) or "/__pycache__/" in f"{path}/":
            return
        if event in _LISTING_EVENTS:
            if path not in self._listings and _is_for_data(sys._getframe(2)):
                self._listings[path] = _names_in(path)
        elif event != "open":
            self._libraries.add(path)
        elif arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        else:
            self._opened.add(path)


def python_path() -> list[str]:
    """List the folders of `PYTHONPATH`."""
    return [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def _is_input(path: str) -> bool:
    """The probe's own code is in every cache key already, and Inductor's cache follows from the model."""
    return not path.startswith(_OWN_CODE) and f"{os.sep}torchinductor_" not in path


def _is_for_data(frame: FrameType | None) -> bool:
    """Whether a folder is listed for its files. Imports and torchkiln keep closer records of their own."""
    while frame is not None:
        file = frame.f_code.co_filename
        if "importlib" in file or file.startswith(_PACKAGE):
            return False
        if not (file.startswith("<frozen") or is_standard_library(file)):
            break
        frame = frame.f_back
    return True


def _kind_of(path: str) -> str:
    if os.path.isdir(path):
        return "dir"
    return "file" if os.path.exists(path) else "absent"


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(set(os.listdir(folder)) - {"__pycache__"})
    except (OSError, ValueError):
        return []


@functools.cache
def _audit_listeners() -> list[Callable[[str, tuple[Any, ...]], None]]:
    """One hook for the life of the process: it cannot be removed, and it is called for every `id()`."""
    listeners: list[Callable[[str, tuple[Any, ...]], None]] = []

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if listeners and event in _EVENTS:
            listeners[-1](event, arguments)

    sys.addaudithook(hook)
    return listeners


def module_files() -> list[str]:
    """List the files of the loaded modules, the main script among them."""
    paths = (namespace.get("__file__") for namespace in _module_namespaces())
    return [path for path in paths if isinstance(path, str)]


def _files_of_loaders(*kinds: type[Any]) -> list[str]:
    """The files that loaders of these kinds have read, outside the standard library."""
    loaders: list[Any] = [namespace.get("__loader__") for namespace in _module_namespaces()]
    paths = [
        getattr(loader, "archive", None) or loader.path for loader in loaders if isinstance(loader, kinds)
    ]
    return [os.path.abspath(path) for path in paths if not is_standard_library(path)]


def _module_namespaces() -> list[dict[str, Any]]:
    # Through `__dict__`, since a lazy module imports things when an attribute is asked for.
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType)]
    return [object.__getattribute__(module, "__dict__") for module in modules]
