"""`torchkiln init [DIR]`: copy the starter as a new project."""

import argparse
import shlex
from pathlib import Path

from .. import files
from ..errors import InputError, Problem
from ..files.project import PACKAGE_DIR
from ..runner.config.documents import BUILTIN_CONF
from .console import Console

_IGNORED = "/outputs/\n__pycache__/\n"


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: this folder"
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Copy the starter into a folder, overwriting nothing."""
    folder: Path = arguments.folder
    if folder.exists() and not folder.is_dir():
        raise InputError(Problem("is a file, not a folder", str(folder)))
    contents = _project_files()
    clashes = [name for name, data in contents.items() if _holds_other(folder / name, data)]
    if clashes:
        raise InputError(
            *(Problem("exists already", str(folder / name)) for name in clashes), "nothing was written"
        )
    if not (folder / ".gitignore").exists():
        contents[".gitignore"] = _IGNORED.encode()
    for name, data in contents.items():
        files.write_bytes(folder / name, data)
        console.say(f"  {folder / name}")
    enter = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    console.say(f"Build it with `{enter}torchkiln`. Everything starts at conf/variant/default.yaml.")
    return 0


def _project_files() -> dict[str, bytes]:
    starter = PACKAGE_DIR / "starter"
    # The default variant is the starter's, with its paths leading into the installed package.
    variant = files.read_text(BUILTIN_CONF / "variant/default.yaml").replace(f"{files.BUILTIN}starter/", "")
    sources = {
        path.relative_to(starter).as_posix(): path.read_bytes() for path in files.find_files(starter, "**/*")
    }
    return {"conf/variant/default.yaml": variant.encode(), **sources}


def _holds_other(path: Path, data: bytes) -> bool:
    return path.is_symlink() or (path.exists() and (not path.is_file() or path.read_bytes() != data))
