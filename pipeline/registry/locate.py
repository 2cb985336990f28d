"""Find modules and the files to scan, without importing anything."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import files
from ..errors import InputError, Problem, nearest
from ..files import InputFile, Project
from ..installation import is_installed


def module_file(parts: Sequence[str], roots: Iterable[Path]) -> Path | None:
    """The source of the module with this dotted name, in the first root that has it."""
    for root in roots:
        base = root.joinpath(*parts)
        for path in (base / "__init__.py", Path(f"{base}.py")):
            if files.is_file(path):
                return path
    return None


def import_root(path: Path) -> Path:
    """The folder above a file's outermost package."""
    return next((folder for folder in path.parents if not files.is_file(folder / "__init__.py")), path.parent)


def find_sources(specs: Iterable[str], project: Project, roots: Sequence[Path], key: str) -> list[InputFile]:
    """The Python files that paths, globs and dotted names give, each once. `key` names them in errors."""
    found: dict[Path, InputFile] = {}
    problems: list[Problem] = []
    for spec in specs:
        try:
            for each in _expand(spec, project, roots, key):
                found.setdefault(each.path, each)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return list(found.values())


def find_module(spec: str, project: Project, roots: Sequence[Path], key: str) -> Path:
    """One file, by path or dotted name."""
    path = project.resolve(spec)
    found = path if files.is_file(path) else module_file(spec.split("."), roots)
    if found is None:
        raise _not_found(spec, project, roots, key)
    return found


def _expand(spec: str, project: Project, roots: Sequence[Path], key: str) -> list[InputFile]:
    path, parts = project.resolve(spec), spec.split(".")
    # The default must not come to mean a project's folder that happens to be called torch.
    if spec == "torch" or (all(part.isidentifier() for part in parts) and not files.exists(path)):
        return _installed(spec, project, roots, key)
    found = project.expand([spec], key=key, pattern="**/*.py")
    if not files.is_dir(path):
        return found
    # Below a scanned folder, an environment is not the user's source, and old runs hold stale copies of it.
    outputs = project.root / "outputs"
    return [
        each
        for each in found
        if (is_installed(path) or not is_installed(each.path))
        and (path.is_relative_to(outputs) or not each.path.is_relative_to(outputs))
    ]


def _installed(spec: str, project: Project, roots: Sequence[Path], key: str) -> list[InputFile]:
    parts = spec.split(".")
    module = module_file(parts, roots)
    if module and module.name != "__init__.py":
        return [InputFile(module, "/".join(parts) + ".py")]
    folders = [module.parent] if module else [root.joinpath(*parts) for root in roots]
    found = [
        InputFile(folder / name, "/".join([*parts, name]))
        for folder in folders
        for name in files.reading.search(str(folder), "**/*.py")
    ]
    if not found:
        raise _not_found(spec, project, roots, key)
    return found


def _not_found(spec: str, project: Project, roots: Sequence[Path], key: str) -> InputError:
    *package, name = spec.split(".")
    modules = pkgutil.iter_modules([str(root.joinpath(*package)) for root in roots])
    match = nearest(name, (module.name for module in modules))
    fix = files.reading.missing_file(project.resolve(spec)).fix or (
        f"Did you mean '{'.'.join([*package, match])}'?" if match else "Paths start at the project root."
    )
    return InputError(Problem(f"{key}: '{spec}' is no file, folder or module", fix=fix))
