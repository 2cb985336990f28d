"""`journal.json`: what `torchkiln apply` has written into the source trees."""

from dataclasses import dataclass
from typing import ClassVar

from .codec import optional
from .document import Document


@dataclass(kw_only=True)
class AppliedFile:
    """A file that `apply` has changed or added."""

    path: str
    """From the project root, or absolute if its import root was."""
    original: str | None
    """SHA-256 of the file before `apply`; `None` for an added file."""
    mode: int | None
    written: list[str]
    """SHA-256 of what `apply` wrote: one, or two while one run replaces another."""
    not_found: bool | None = optional()
    """`revert --keep-changed` did not find the file. It is passed over until it is there again."""


@dataclass(kw_only=True)
class Journal(Document):
    """The state of a project's source trees."""

    file_name: ClassVar[str] = "journal.json"

    run: str
    variant: str
    finished: bool
    """False while files are being changed, and after a kill."""
    files: list[AppliedFile]
    folders: list[str]
    """The folders that `apply` made, spelt like `AppliedFile.path`."""
