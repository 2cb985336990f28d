"""Operator names, in any spelling, to real operators. Importing this does not import torch."""

from ..formats.catalog import Operator, dotted_name
from .budget import Budget, parse_budget
from .catalog import Catalog
from .dead_entries import DeadEntry, find_dead_entries
from .diagnosis import Diagnosis, diagnose
from .lists import ListEntry, Listing, read_list, read_listing
from .names import is_optional
from .policy import policy_source
from .resolution import Match, Resolution, check_patterns, may_come_later, resolve_listing
from .torch_objects import current_catalog, resolve

Entry = ListEntry
"""The earlier name of `ListEntry`."""

__all__ = [
    "Budget",
    "Catalog",
    "DeadEntry",
    "Diagnosis",
    "Entry",
    "ListEntry",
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
