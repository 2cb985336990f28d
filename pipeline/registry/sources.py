"""Turn the paths, globs and dotted names that a user gives into the files to scan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import files
from ..errors import InputError, Problem, nearest
from ..files import InputFile, Project
from ..files.filesystem import missing_file, search
from ..installation import extra_advice, is_installed
from ..pysource.finder import Finder


def find_sources(specs: Iterable[str], project: Project, roots: Sequence[Path], key: str) -> list[InputFile]:
    """List the Python files that paths, globs and dotted names give, each once. Errors name `key`."""
    finder = Finder(roots)
    found: dict[Path, InputFile] = {}
    problems: list[Problem] = []
    for spec in specs:
        try:
            for file in _expand(spec, project, finder, key):
                found.setdefault(file.path, file)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return list(found.values())


def find_module(spec: str, project: Project, roots: Sequence[Path], key: str) -> Path:
    """Find one file, by its path or its dotted name. Errors name `key`."""
    path = project.resolve(spec)
    if files.is_file(path):
        return path
    finder = Finder(roots)
    file = finder.file_of(spec)
    if file is None:
        raise _not_found(spec, project, finder, key)
    return file


def _expand(spec: str, project: Project, finder: Finder, key: str) -> list[InputFile]:
    path = project.resolve(spec)
    is_dotted_name = all(part.isidentifier() for part in spec.split("."))
    # The default must not come to mean a project's folder that happens to be called torch.
    if spec == "torch" or (is_dotted_name and not files.exists(path)):
        found = _module_files(spec, finder)
        if not found:
            raise _not_found(spec, project, finder, key)
        return found
    found = project.expand([spec], key=key, pattern="**/*.py")
    if files.is_dir(path):
        # Below a scanned folder, an environment is not the user's source, and old runs hold stale copies.
        outputs = project.root / "outputs"
        if not is_installed(path):
            found = [file for file in found if not is_installed(file.path)]
        if not path.is_relative_to(outputs):
            found = [file for file in found if not file.path.is_relative_to(outputs)]
    return found


def _module_files(name: str, finder: Finder) -> list[InputFile]:
    """The file of a module, or all those of a package."""
    module = finder.find(name)
    if module is None:
        return []
    if module.file and not module.folders:
        return [InputFile(module.file, module.label)]
    package = name.replace(".", "/")
    return [
        InputFile(folder / below, f"{package}/{below}")
        for folder, _ in module.folders
        for below in search(str(folder), "**/*.py")
    ]


def _not_found(spec: str, project: Project, finder: Finder, key: str) -> InputError:
    package, dot, name = spec.rpartition(".")
    fix = missing_file(project.resolve(spec)).fix
    if fix is None:
        match = nearest(name, set(finder.names_in(package)) - {name})
        fix = f"Did you mean '{package}{dot}{match}'?" if match else "Paths start at the project root."
    return InputError(Problem(f"{key}: '{spec}' is no file, folder or module", fix=extra_advice(spec) or fix))
