"""Operator names, in any spelling, to real operators. Importing this does not import torch."""

from .catalog import Catalog, Operator, dotted_name
from .diagnosis import Diagnosis, diagnose
from .lists import Entry, Listing, read_list, read_listing
from .live import current_catalog, resolve
from .resolution import Match, Resolution, check_patterns, resolve_listing
from .spelling import is_optional

__all__ = [
    "Catalog",
    "Diagnosis",
    "Entry",
    "Listing",
    "Match",
    "Operator",
    "Resolution",
    "check_patterns",
    "current_catalog",
    "diagnose",
    "dotted_name",
    "is_optional",
    "read_list",
    "read_listing",
    "resolve",
    "resolve_listing",
]
