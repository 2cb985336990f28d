"""What every request to one of the probe's jobs is made of."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar, get_args

from .model import ModelSpec

Answer = TypeVar("Answer")


@dataclass(kw_only=True)
class Request(Generic[Answer]):
    """The argument of a job. A subclass names the job, and the type of its answer in the brackets."""

    job: ClassVar[str]
    """`module.function`, below the probe's package."""
    starts_bare: ClassVar[bool] = False
    """Whether the job must see every import itself, torch's included."""


@dataclass(kw_only=True)
class ModelRequest(Request[Answer]):
    """The argument of a job that builds the variant's model."""

    model: ModelSpec = field(default_factory=ModelSpec)


def answer_type(kind: type[Request[Answer]]) -> type[Answer]:
    """Find the type in the brackets of a request's base class."""
    base: Any = kind.__orig_bases__[0]  # type: ignore[attr-defined]
    answer: type[Answer] = get_args(base)[0]
    return answer
