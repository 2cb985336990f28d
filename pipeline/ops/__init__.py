"""Operator names, in any spelling, to real operators. Importing this does not import torch."""

from .budget import Budget, parse_budget
from .catalog import Catalog, Operator, dotted_name
from .dead_entries import DeadEntry, find_dead_entries
from .diagnosis import Diagnosis, diagnose
from .lists import Entry, Listing, read_list, read_listing
from .live import current_catalog, resolve
from .policy import policy_source
from .resolution import Match, Resolution, check_patterns, may_come_later, resolve_listing
from .spelling import is_optional

__all__ = [
    "Budget",
    "Catalog",
    "DeadEntry",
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
    "find_dead_entries",
    "is_optional",
    "may_come_later",
    "parse_budget",
    "policy_source",
    "read_list",
    "read_listing",
    "resolve",
    "resolve_listing",
]
