"""What every stored document starts with."""

from dataclasses import dataclass
from typing import ClassVar

FORMAT = 1
"""The format that this release writes, and the newest that it reads."""


@dataclass(kw_only=True)
class Document:
    """The contents of one stored file."""

    file_name: ClassVar[str]
    """Its name in the folder of its run or its stage."""

    format: int = FORMAT
