"""Record what Python code imports and reads, and have it import the true text of each module."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from ..formats.environment import stands_for
from ..formats.probe import WatchedReads
from ..installation import is_installed, is_standard_library
from . import bytecode
from .reads.files import FileListener
from .reads.log import JOURNAL_VARIABLE, ReadLog
from .reads.variables import VariableListener

FOLDER = os.path.dirname(os.path.abspath(__file__)) + os.sep
SITE = os.path.join(FOLDER, "exec_site")
"""The folder of the `sitecustomize` that hooks a Python."""

_PACKAGE = os.path.dirname(os.path.dirname(FOLDER)) + os.sep
_OWN_CODE = (FOLDER, f"{_PACKAGE}formats{os.sep}", f"{_PACKAGE}installation.py")
_SYSTEM = tuple(
    f"/{name}/" for name in ("proc", "sys", "dev", "run", "etc", "usr", "lib", "lib64", "bin", "sbin")
)
_PYTHON_GET_CODE = SourceFileLoader.get_code


class Watcher:
    """While it is started, modules are compiled from their true text, and every import is noted."""

    def __init__(self) -> None:
        self.log = ReadLog()
        self.substitutes: dict[str, str] = {}
        """Files whose text is taken from another file."""
        self.store: str | None = None
        self._changed_at: dict[str, int] = {}
        self._listening = contextlib.ExitStack()

    @property
    def modules(self) -> set[str]:
        """The files of the modules that were imported."""
        return self.log.names("module")

    def start(self) -> None:
        """Begin to note imports."""
        SourceFileLoader.get_code = lambda loader, name: self._get_code(loader, name)  # type: ignore[method-assign,assignment,arg-type]
        sys.meta_path.insert(0, self)

    def stop(self) -> None:
        """Leave imports to Python again."""
        del SourceFileLoader.get_code
        sys.meta_path.remove(self)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Also note the files and the variables that are read."""
        with FileListener(self.log).listening(), VariableListener(self.log).listening():
            yield

    def watch_process(self, journal: str | None = None) -> None:
        """Note everything, for the rest of the process. With a journal, it is another's to report."""
        if journal is not None:
            self.log.report_to(journal)
        self.start()
        self._listening.enter_context(self.listening())

    @contextlib.contextmanager
    def one_job(self) -> Iterator[str]:
        """Count the reads of forks, and of each process that is given this journal, as this one's."""
        descriptor, journal = tempfile.mkstemp(prefix="torchkiln-reads-")
        os.close(descriptor)
        try:
            with self.log.for_one_job(journal):
                yield journal
        finally:
            os.unlink(journal)

    def note_startup(self) -> None:
        """Note what Python imported before: `sitecustomize`, and the finders of editable installs."""
        for namespace in _module_namespaces():
            loader = namespace.get("__loader__")
            if isinstance(loader, SourceFileLoader) and not is_standard_library(loader.path):
                path = os.path.abspath(loader.path)
                self.log.add("module", path)
                self._changed_at[path] = os.stat(path).st_ctime_ns

    def note_shadowing(self, roots: Iterable[str]) -> None:
        """Note that a new file in a root would take the place of a module that is loaded already."""
        loaded = {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names
        for root in roots:
            for name in loaded:
                self.log.add("search", os.path.join(root, name))

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> None:
        """Note where an import looks, and leave the finding to the other finders."""
        for folder in sys.path if path is None else path:
            inside_package = path is not None and is_installed(folder)
            if not inside_package and not is_standard_library(folder):
                self.log.add("search", os.path.join(os.path.abspath(folder), name.rpartition(".")[2]))

    def is_current(self, changed_variables: Iterable[str]) -> bool:
        """Say whether every module loaded so far is still as it is on disk, and would read what it read."""
        read = self.log.names("variable", "library variable")
        if any(stands_for(recorded, name) for name in changed_variables for recorded in read):
            return False
        try:
            return all(os.stat(path).st_ctime_ns == time for path, time in self._changed_at.items())
        except OSError:
            return False

    def report(self, roots: Iterable[str]) -> WatchedReads:
        """Give all that was read so far. The system's own folders count only where the project lies."""
        reads = self.log.inputs()
        beside_code = {os.path.dirname(path) for path in self.modules if not is_installed(path)}
        wanted = tuple(os.path.join(root, "") for root in (*roots, *python_path(), *beside_code))
        programs = {os.path.dirname(sys.executable), *map(os.path.abspath, os.get_exec_path())}

        def is_input(path: str) -> bool:
            # The probe's code is in every cache key already, and Inductor's cache follows from the model.
            if path.startswith(_OWN_CODE) or f"{os.sep}torchinductor_" in path:
                return False
            folder = os.path.dirname(path)
            if is_installed(path) or (
                f"{path}/".startswith(wanted) and folder != os.path.dirname(sys.executable)
            ):
                return True
            # Each shell has its own PATH, and each machine its own programs.
            return not f"{path}/".startswith(_SYSTEM) and folder not in programs

        reads.files = {path: sha256 for path, sha256 in reads.files.items() if is_input(path)}
        reads.kinds = {
            path: kind for path, kind in reads.kinds.items() if is_input(path) and kind != "special"
        }
        reads.links = {path: target for path, target in reads.links.items() if is_input(path)}
        reads.listings = {path: names for path, names in reads.listings.items() if is_input(path)}
        return reads

    def _get_code(self, loader: SourceFileLoader, name: str) -> CodeType | None:
        path = os.path.abspath(loader.path)
        if is_standard_library(path):
            return _PYTHON_GET_CODE(loader, name)
        actual = self.substitutes.get(os.path.realpath(path), path) if self.substitutes else path
        self._changed_at[actual] = os.stat(actual).st_ctime_ns
        if is_installed(path) and actual == path and bytecode.pyc_is_sound(path):
            self.log.add("module", path)
            return _PYTHON_GET_CODE(loader, name)
        source = loader.get_data(actual)
        self.log.add("module", actual, hashlib.sha256(source).hexdigest())
        return bytecode.compile_source(source, path, self.store)


def watch_as_child(journal: str) -> None:
    """Report what this process reads to the job that has started it."""
    Watcher().watch_process(journal)


def hook_children(journal: str) -> None:
    """Have every Python that this process starts report to the journal."""
    os.environ[JOURNAL_VARIABLE] = journal
    os.environ["TORCHKILN_PREFIX"] = os.path.realpath(sys.prefix)
    os.environ["PYTHONPATH"] = os.pathsep.join([SITE, *python_path()])


def python_path() -> list[str]:
    """List the folders of `PYTHONPATH`."""
    return [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def module_files() -> list[str]:
    """List the files of the loaded modules, the main script among them."""
    paths = (namespace.get("__file__") for namespace in _module_namespaces())
    return [path for path in paths if isinstance(path, str)]


def _module_namespaces() -> list[dict[str, Any]]:
    # Through `__dict__`, since a lazy module imports things when an attribute is asked for.
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType)]
    return [object.__getattribute__(module, "__dict__") for module in modules]
