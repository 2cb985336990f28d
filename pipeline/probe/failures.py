"""Errors that a job raises to give the user a plain message in place of a traceback."""

import importlib
import os
import signal
import traceback
from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__)) + os.sep


class BadInput(Exception):
    """The configuration is wrong: exit status 2."""


class JobFailed(Exception):
    """The job cannot be done, for a reason that the message gives in full: exit status 1."""


def private_api(dotted: str, feature: str) -> Any:
    """Fetch `module:attribute.path` from torch's internals, or say which feature this torch cannot give."""
    module, _, attributes = dotted.partition(":")
    try:
        value: Any = importlib.import_module(module)
        for name in filter(None, attributes.split(".")):
            value = getattr(value, name)
    except (ImportError, AttributeError) as error:
        version = importlib.import_module("torch").__version__
        raise JobFailed(f"{feature} is not available on torch {version}: {error}") from None
    return value


def describe_exit(status: int) -> str:
    """Say how a process ended, from its exit status as `subprocess` gives it."""
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, -status)}"


def own_failure(error: BaseException, task: str) -> JobFailed | None:
    """Give the error to report, if it was the probe's own code that raised one while it was at a task."""
    if isinstance(error, JobFailed):
        return error
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, BadInput) or not frames or not frames[-1].filename.startswith(_FOLDER):
        return None
    version = importlib.import_module("torch").__version__
    summary = traceback.format_exception_only(error)[0].splitlines()[0]
    return JobFailed(
        f"torchkiln cannot {task} on torch {version}, which is no fault of the model: "
        f"{summary} (in {frames[-1].name})"
    )
