"""Static checks on a changed file: it compiles, and it has no new undefined name."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import decode_source

from pyflakes.checker import Checker
from pyflakes.messages import ImportStarUsage, UndefinedName

from ...pysource.source import SourceError
from ...wording import listing
from .symbols import scope_names

_RECURSION_LIMIT = 10_000
"""pyflakes recurses three calls deep for each `elif` or `+` of a chain, and Python compiles long ones."""


def check(label: str, old: bytes, new: bytes) -> None:
    """Raise `SourceError` if the new content does not compile, or reads a global that nothing binds."""
    with _deep_recursion(), warnings.catch_warnings():
        # Warnings about other people's source, such as an invalid escape, are not ours to show.
        warnings.simplefilter("ignore")
        try:
            tree = _compiled_tree(new, label)
        except (SyntaxError, ValueError) as error:
            _check_original_compiles(old, label)
            raise SourceError(f"{label} would not compile once baked: {error}") from None
        undefined = _undefined_names(tree, label)
        if undefined:
            undefined -= _undefined_names(ast.parse(old), label)
        if undefined:
            # pyflakes also reports what does no harm: a name in a quoted annotation, a local that a loop
            # sets further down, and a global that `globals()["name"] = ...` has set.
            names = scope_names(decode_source(new), label)
            undefined &= (names.top_used | names.inner_globals) - names.top_bound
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


def _compiled_tree(data: bytes, label: str) -> ast.Module:
    """Parse and compile, since the parser alone lets some mistakes pass, such as a stray `return`."""
    tree = ast.parse(data, label)
    compile(tree, label, "exec", dont_inherit=True)
    return tree


def _check_original_compiles(old: bytes, label: str) -> None:
    try:
        _compiled_tree(old, label)
    except (SyntaxError, ValueError) as error:
        raise SourceError(f"{label} does not compile: {error}") from None


def _undefined_names(tree: ast.Module, label: str) -> set[str]:
    """A name that only a star import could give counts as undefined."""
    messages = Checker(tree, label, withDoctest=False).messages
    undefined = [message for message in messages if isinstance(message, UndefinedName | ImportStarUsage)]
    return {message.message_args[0] for message in undefined}
