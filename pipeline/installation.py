"""Tell whether a file is an installed package's or the standard library's, and what installs a package.

The probe loads this module too, so it imports only the standard library.
"""

import os
import re

EXTRAS = {"transformers": "hf", "executorch": "executorch"}
"""The extra of torchkiln that brings each package."""

_PACKAGE_FOLDERS = ("/site-packages/", "/dist-packages/")
_OWN_LIBRARY = os.path.dirname(os.__file__) + os.sep
# With `python=`, the command also meets the files of an interpreter other than its own.
_ANY_LIBRARY = re.compile(r"/lib(64)?/python3\.\d+t?/")


def installed_name(path: str | os.PathLike[str]) -> str | None:
    """Give a path from `site-packages` down, or `None` if it does not lie there."""
    text = os.fspath(path) + os.sep
    for folder in _PACKAGE_FOLDERS:
        _, found, rest = text.rpartition(folder)
        if found:
            return rest.rstrip(os.sep)
    return None


def is_installed(path: str | os.PathLike[str]) -> bool:
    """Say whether a file or folder belongs to the installed packages."""
    return installed_name(path) is not None


def is_standard_library(path: str | os.PathLike[str]) -> bool:
    """Say whether a file or folder belongs to Python itself."""
    text = os.fspath(path) + os.sep
    if is_installed(path):
        return False
    return text.startswith(_OWN_LIBRARY) or _ANY_LIBRARY.search(text) is not None


def is_environment(path: str | os.PathLike[str]) -> bool:
    """Say whether a file or folder comes with the interpreter, as a package or as Python itself."""
    return is_installed(path) or is_standard_library(path)


def is_environment_root(folder: str | os.PathLike[str]) -> bool:
    """Say whether an import root is the interpreter's own, and not one that merely lies inside a package."""
    return installed_name(folder) == "" or is_standard_library(folder)


def extra_advice(module: str | None) -> str | None:
    """Say how to get a module, if one of torchkiln's extras brings it."""
    package = (module or "").partition(".")[0]
    if package not in EXTRAS:
        return None
    return f"Install torchkiln's `{EXTRAS[package]}` extra, or {package} itself."
