"""The first code in every Python below the command. It sleeps until the process imports torch."""

from __future__ import annotations

import builtins
import importlib
import os
import random
import sys
from collections.abc import Callable
from types import TracebackType
from typing import Any

from ...formats.command import CommandOrder
from .. import child
from ..watcher import FOLDER, Watcher
from .mailbox import Mailbox

_LAUNCHERS = ("torchrun", "torch.distributed.run", "torch.distributed.launch")


def start(folder: str, journal: str) -> None:
    """Give this process the job's imports and overlay, and note what it reads."""
    mailbox = Mailbox(folder)
    order: CommandOrder = mailbox.read_all("order")[0]
    watcher = Watcher()
    watcher.store = order.bytecode
    watcher.watch_process(journal)
    _report_uncaught_errors(mailbox)

    def wake() -> Callable[[], None]:
        process = importlib.import_module(".process", __package__).CommandProcess(order, mailbox)
        patch: Callable[[], None] = process.patch
        return patch

    child.set_up_imports(order.job, watcher)
    random.seed(order.model.seed)
    if not _is_launcher():
        _ImportHook(wake).install()


def _is_launcher() -> bool:
    """Say whether this is `torchrun` itself, which imports torch and runs no model."""
    return any(os.path.basename(word) in _LAUNCHERS for word in sys.orig_argv[1:3])


def _report_uncaught_errors(mailbox: Mailbox) -> None:
    """Send the error that ends this process. A launcher buries it under its own."""
    print_error = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        mailbox.send("error", (os.environ.get("RANK"), child.format_traceback(error, FOLDER)))
        print_error(kind, error, traceback)

    sys.excepthook = hook


class _ImportHook:
    """Calls `wake` once torch is imported, and what that returns once no import is under way.

    Importing torch ahead of the command would hide the variables that it sets for torch. A patch cannot be
    applied until the module that it targets, which may be the one that imports torch, is whole.
    """

    def __init__(self, wake: Callable[[], Callable[[], None]]) -> None:
        self._wake = wake
        self._import = builtins.__import__
        self._depth = 0
        self._is_awake = False
        self._patch: Callable[[], None] | None = None

    def install(self) -> None:
        builtins.__import__ = self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._depth += 1
        try:
            module = self._import(*args, **kwargs)
            if not self._is_awake and _is_imported("torch"):
                self._is_awake = True
                self._patch = self._wake()
        finally:
            self._depth -= 1
        if self._depth == 0 and self._patch is not None:
            patch, self._patch = self._patch, None
            # The command may have laid a hook of its own over this one.
            if builtins.__import__ is self:
                builtins.__import__ = self._import
            patch()
        return module


def _is_imported(name: str) -> bool:
    module = sys.modules.get(name)
    return module is not None and not getattr(module.__spec__, "_initializing", False)
