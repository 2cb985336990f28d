# transitional: use Patch.problem and Patch.place, and import the rest from `planner.plan`.
from ...errors import Problem
from ..patch import Patch
from ..planner.plan import Failure as Failure
from ..planner.plan import Plan as Plan


def problem(patch: Patch, message: str, fix: str | None = None) -> Problem:
    return patch.problem(message, fix)


def place_of(patch: Patch) -> str:
    return patch.place
