"""Static checks on a changed file: it compiles, and it has no new undefined name."""

from __future__ import annotations

import ast
import builtins
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import decode_source

from ...pysource.source import SourceError
from ...wording import listing
from .symbols import unbound_globals

_ALWAYS_THERE = {*vars(builtins), "__file__", "__path__", "__class__"}

_RECURSION_LIMIT = 10_000
"""pyflakes recurses three calls deep for each `elif` or `+` of a chain, and Python compiles long ones."""


def is_sound(label: str, data: bytes) -> bool:
    """Return whether source compiles, and binds every global that it reads."""
    with _deep_recursion(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(data, label, "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return False
        return unbound_globals(decode_source(data), label) <= _ALWAYS_THERE


def check(label: str, old: bytes, new: bytes) -> None:
    """Raise `SourceError` if the new content does not compile, or reads a global that nothing binds."""
    with _deep_recursion(), warnings.catch_warnings():
        # Warnings about other people's source, such as an invalid escape, are not ours to show.
        warnings.simplefilter("ignore")
        try:
            compile(new, label, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            _check_original_compiles(old, label)
            raise SourceError(f"{label} would not compile once baked: {error}") from None
        # The compiler's own table clears most files, in a tenth of pyflakes' time. It also clears what does
        # no harm: a name in a quoted annotation, a local that a loop sets further down, and a global that
        # `globals()["name"] = ...` has set.
        undefined = unbound_globals(decode_source(new), label) - _ALWAYS_THERE
        if undefined:
            undefined &= _undefined_names(new, label)
        if undefined:
            undefined -= _undefined_names(old, label)
    if undefined:
        raise SourceError(f"{label} would have the undefined name {listing(sorted(undefined))} once baked")


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _check_original_compiles(old: bytes, label: str) -> None:
    try:
        compile(old, label, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise SourceError(f"{label} does not compile: {error}") from None


def _undefined_names(data: bytes, label: str) -> set[str]:
    """A name that only a star import could give counts as undefined."""
    # Most bakes never get here, and need not pay for the import.
    from pyflakes.checker import Checker
    from pyflakes.messages import ImportStarUsage, UndefinedName

    messages = Checker(ast.parse(data, label), label, withDoctest=False).messages
    undefined = [message for message in messages if isinstance(message, UndefinedName | ImportStarUsage)]
    return {message.message_args[0] for message in undefined}
