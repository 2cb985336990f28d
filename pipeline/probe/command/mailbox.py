"""The folder in which the processes of a command and their supervisor leave messages."""

from __future__ import annotations

import os
import pickle
from pathlib import Path
from typing import Any, Literal

VARIABLE = "TORCHKILN_MAILBOX"

Subject = Literal["order", "state", "result", "error", "release"]
"""The supervisor sends the first and the last. A process sends the others, each under its own id."""


class Mailbox:
    """Holds the latest message of each process on each subject."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def send(self, subject: Subject, message: object) -> None:
        """Leave a message, in place of this process's last one on the subject."""
        draft = self.folder / f"draft.{os.getpid()}"
        draft.write_bytes(pickle.dumps(message))
        draft.replace(self.folder / f"{subject}.{os.getpid()}")

    def senders(self, subject: Subject) -> list[int]:
        """List the processes that have sent a message on a subject, the earliest first."""
        paths = sorted(self.folder.glob(f"{subject}.*"), key=lambda path: path.stat().st_mtime_ns)
        return [int(path.suffix[1:]) for path in paths]

    def read(self, subject: Subject, sender: int) -> Any:
        """Read one process's message."""
        return pickle.loads((self.folder / f"{subject}.{sender}").read_bytes())

    def read_all(self, subject: Subject) -> list[Any]:
        """Read the messages on a subject, the earliest first."""
        return [self.read(subject, sender) for sender in self.senders(subject)]
