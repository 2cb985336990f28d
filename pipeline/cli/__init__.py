"""The `torchkiln` command."""

from .main import console_main, main

__all__ = ["console_main", "main"]
