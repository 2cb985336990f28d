"""The former name of `matcher`."""

from .matcher import match_operators as match  # transitional
from .matcher import split_name as split  # transitional

__all__ = ["match", "split"]
