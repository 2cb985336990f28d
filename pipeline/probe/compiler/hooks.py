"""Hook into Dynamo's private functions, whose names and signatures vary between releases of torch."""

from __future__ import annotations

import inspect
from collections.abc import Callable

import torch

from ..failures import JobFailed, private_api

FEATURE = "Listing graph breaks"


def wrap(owner: str, name: str, hook: Callable[..., object], *, needs: tuple[str, ...]) -> None:
    """Send the calls of a function to `hook`, with a way to make the call and the arguments by name.

    `owner` is `module:` or `module:Class`. A function without the parameters in `needs` is refused.
    """
    original = private_api(f"{owner}.{name}", FEATURE)
    signature = inspect.signature(original)
    if missing := [parameter for parameter in needs if parameter not in signature.parameters]:
        raise JobFailed(
            f"{FEATURE} is not available on torch {torch.__version__}: its {name} takes no `{missing[0]}`"
        )

    def hooked(*args: object, **kwargs: object) -> object:
        return hook(lambda: original(*args, **kwargs), signature.bind(*args, **kwargs).arguments)

    setattr(private_api(owner, FEATURE), name, hooked)


def has(dotted: str) -> bool:
    """Say whether this torch has `module:attribute.path`."""
    try:
        private_api(dotted, FEATURE)
    except JobFailed:
        return False
    return True
