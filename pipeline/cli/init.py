"""`torchkiln init [DIR] [-- COMMAND...]`: copy the starter, or write the variant for an existing command."""

import argparse
import os
import shlex
import shutil
from pathlib import Path

import yaml

from .. import files
from ..errors import InputError, Problem
from ..files.project import PACKAGE_DIR
from ..runner.config.documents import BUILTIN_CONF
from .console import Console

_IGNORED = "/outputs/\n__pycache__/\n"


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.usage = "%(prog)s [-h] [--name NAME] [DIR] [-- COMMAND...]"
    parser.add_argument("--name", default="default", help="of the command's variant; default: default")
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="DIR -- COMMAND",
        help="the project's folder, by default this one, and the command that runs your model there. "
        "Without a command, a sample project is copied",
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Write a project's first files into a folder, overwriting nothing."""
    folder, command = _folder_and_command(arguments.words)
    name = arguments.name
    if folder.exists() and not folder.is_dir():
        raise InputError(Problem("is a file, not a folder", str(folder)))
    if name != "default" and not (command and name.replace("-", "_").isidentifier()):
        raise InputError(Problem("--name takes one word, for the variant of a command"))
    variant = f"conf/variant/{name}.yaml"
    contents = {variant: _command_variant(command, folder)} if command else _project_files()
    clashes = [path for path, data in contents.items() if _holds_other(folder / path, data)]
    if clashes:
        fix = "Choose another variant with `--name`." if command else None
        problems = [Problem("exists already", str(folder / path), fix=fix) for path in clashes]
        raise InputError(*problems, "nothing was written")
    if not os.path.lexists(folder / ".gitignore"):
        contents[".gitignore"] = _IGNORED.encode()
    for path, data in contents.items():
        files.write_bytes(folder / path, data)
        console.say(f"  {folder / path}")
    enter = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    choice = "" if name == "default" else f" variant={name}"
    console.say(f"Build it with `{enter}torchkiln{choice}`. Everything starts at {variant}.")
    return 0


def _folder_and_command(words: list[str]) -> tuple[Path, list[str]]:
    folders, command = words, []
    if "--" in words:
        folders, command = words[: words.index("--")], words[words.index("--") + 1 :]
    # In `init -- DIR`, the dashes only end the options.
    if not folders and len(command) == 1 and not _is_program(command[0]):
        folders, command = command, []
    if len(folders) > 1:
        fix = "Put options first, and `--` before a command: torchkiln init -- python train.py"
        raise InputError(Problem(f"'{folders[1]}' is one word too many", fix=fix))
    return Path(*folders), command


def _is_program(word: str) -> bool:
    return bool(shutil.which(word)) or os.path.isfile(word) or word in ("pytest", "python") or " " in word


def _command_variant(command: list[str], folder: Path) -> bytes:
    if len(command) == 1 and not os.path.exists(folder / command[0]):
        command = shlex.split(command[0])
    if command[0].endswith(".py"):
        command = ["python", *command]
    lines = ["model:", f"  command: {_flow_list(command)}"]
    # Python imports from beside the script, so patches must find their targets there too.
    scripts = [Path(word) for word in command if word.endswith(".py") and (folder / word).is_file()]
    if scripts and (folder / scripts[0].parent).resolve() != folder.resolve():
        lines.append(f"sources: {_flow_list([str(scripts[0].parent)])}")
    return "".join(f"{line}\n" for line in lines).encode()


def _flow_list(words: list[str]) -> str:
    """Write words so that neither YAML nor Hydra's interpolation changes them."""
    escaped = [word.replace("${", "\\${") for word in words]
    return yaml.safe_dump(escaped, default_flow_style=True, allow_unicode=True, width=2**20).strip()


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
