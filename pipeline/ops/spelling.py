"""The former name of `names`."""

from .names import ParsedName as Spelling  # transitional
from .names import parse_name as parse  # transitional

__all__ = ["Spelling", "parse"]
