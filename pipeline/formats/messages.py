"""Accept a probe's message as its dataclass or as its JSON, as the public functions do."""

from collections.abc import Mapping
from typing import TypeVar

from . import codec

T = TypeVar("T")


def as_message(kind: type[T], value: T | Mapping[str, object]) -> T:
    """Give `value` as a `kind`, which it either is already or holds the keys of."""
    if isinstance(value, Mapping):
        return codec.restore(kind, codec.dump(dict(value)))
    return value
