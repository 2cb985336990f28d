"""Facts about a Python installation, found without importing its packages."""

from __future__ import annotations

import json
import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Interpreter:
    """A Python installation."""

    executable: str
    version: str
    path: tuple[str, ...]
    """Its `sys.path`, then the folders that hold its editable installs."""
    packages: dict[str, str]
    """The version of each installed distribution."""

    def locate(self, package: str) -> Path | None:
        """Find the folder of an installed top-level package."""
        folders = (Path(entry, package) for entry in self.path)
        return next((folder for folder in folders if (folder / "__init__.py").is_file()), None)


def describe(path: list[str]) -> Interpreter:
    """Describe the running interpreter, with `path` as its import path."""
    folders = [entry for entry in dict.fromkeys(path) if os.path.isdir(entry)]
    return Interpreter(
        sys.executable, platform.python_version(), (*folders, *_editable()), _packages(folders)
    )


def _packages(folders: list[str]) -> dict[str, str]:
    # Folder names give the same answer as importlib.metadata, a hundred times faster.
    found: dict[str, str] = {}
    for folder in folders:
        for entry in sorted(os.listdir(folder)):
            stem, suffix = os.path.splitext(entry)
            if suffix in (".dist-info", ".egg-info") and "-" in stem:
                name, version = stem.split("-")[:2]
                found.setdefault(name.lower().replace("_", "-"), version)
    return dict(sorted(found.items()))


def _editable() -> list[str]:
    """Setuptools serves some editable installs from a finder, with no entry in `sys.path`."""
    roots = [
        os.path.dirname(location)
        for name, module in sorted(sys.modules.items())
        if name.startswith("__editable__")
        for package, location in getattr(module, "MAPPING", {}).items()
        if os.path.basename(location) == package and not package.startswith("torchkiln")
    ]
    return list(dict.fromkeys(roots))


if __name__ == "__main__":
    # Run with `-c`, which puts the working directory on the path as "".
    print(json.dumps(vars(describe([entry for entry in sys.path if entry]))))
