"""Find the program of a command, and make the environment in which every Python below it is hooked."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence

from ..failures import BadInput
from . import mailbox

KEY = "variant.model.command"

_IGNORES_THE_HOOK = re.compile(r"-[bBdiOPqsuvx]*[EIS]")


def is_isolated_python(command: Sequence[str]) -> bool:
    """Say whether a command is a Python with -E, -I or -S, which runs no `sitecustomize` of ours."""
    if not os.path.basename(command[0]).startswith("python"):
        return False
    for word in command[1:]:
        # What follows is the program's, and no option of Python's own.
        if not word.startswith("-") or word.startswith(("-c", "-m")):
            return False
        if _IGNORES_THE_HOOK.match(word):
            return True
    return False


def hooked_environment(folder: str) -> dict[str, str]:
    """Make the command's environment, in which `python` and its tools are the variant's."""
    environment = dict(os.environ)
    environment["PATH"] = os.pathsep.join(
        filter(None, [os.path.dirname(sys.executable), environment.get("PATH")])
    )
    environment[mailbox.VARIABLE] = folder
    # Its last output must be there even if it has to be killed.
    environment["PYTHONUNBUFFERED"] = "1"
    return environment


def arguments_of(command: Sequence[str], environment: dict[str, str]) -> list[str]:
    """Give the command with the path of its program."""
    name, *rest = command
    if is_isolated_python(command):
        raise BadInput(f"{KEY}: a Python with -E, -I or -S cannot be watched. Leave that option out.")
    if name in ("python", "python3"):
        return [sys.executable, *rest]
    # An environment that borrows its torch has none of torch's programs.
    if name == "torchrun":
        return [sys.executable, "-m", "torch.distributed.run", *rest]
    if found := shutil.which(name, path=environment["PATH"]):
        return [found, *rest]
    message = f"{KEY}: there is no program '{name}'."
    if name.endswith(".py") and os.path.isfile(name):
        message += f" Write [{', '.join(['python', *command])}]."
    elif " " in name and not rest:
        message += f" Write it as a list: [{', '.join(shlex.split(name))}]."
    raise BadInput(message)
