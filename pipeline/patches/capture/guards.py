"""The conditions under which a statement runs, as a list of tests that all hold.

Tests are syntax trees. In them a name is `flags`, a full dotted name to import, or something unreadable.
"""

from __future__ import annotations

import ast
import copy
import itertools
import zlib
from dataclasses import dataclass, field

from ...errors import InputError
from ..conditions.condition import Condition, parse_condition

_UNREADABLE = "?"
_CHECKSUM = "\0"
_MOST_NODES = 300
_MOST_UNREADABLE = 30
_OPPOSITES: dict[type, type] = {ast.Eq: ast.NotEq, ast.Is: ast.IsNot, ast.In: ast.NotIn}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


@dataclass(frozen=True)
class GuardTest:
    """One test of a guard. Two are the same if they are spelt the same."""

    text: str
    opposite: str
    """The text of its negation."""
    tree: ast.expr = field(compare=False)


Guard = tuple[GuardTest, ...]


def unreadable(what: str) -> ast.expr:
    """Make a test that has no meaning in a manifest. Two with the same words are the same test."""
    return ast.Name(_UNREADABLE + what, ast.Load())


def unreadable_part(tree: ast.expr) -> str | None:
    """Give the words for the first unreadable part of a test; `None` if it has none."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id.startswith(_UNREADABLE):
            return node.id.removeprefix(_UNREADABLE).partition(_CHECKSUM)[0]
    return None


def bounded(tree: ast.expr) -> ast.expr:
    """Give a test as it is, or as an unreadable one if it is too long.

    Branches can double a test at each step, and nobody could read such a condition anyway.
    """
    size = sum(1 for _ in itertools.islice(ast.walk(tree), _MOST_NODES))
    if size == _MOST_NODES or (size > _MOST_UNREADABLE and unreadable_part(tree)):
        return too_long(tree)
    return tree


def too_long(tree: ast.expr) -> ast.expr:
    """Make an unreadable test of a long one. A checksum, which messages leave out, keeps them apart."""
    what = unreadable_part(tree) or "a test that is too long"
    return unreadable(f"{what}{_CHECKSUM}{zlib.crc32(ast.dump(tree).encode())}")


def negate(tree: ast.expr) -> ast.expr:
    """Make the opposite of a test, as plainly as it can be spelt."""
    match tree:
        case ast.Constant(value=value):
            return ast.Constant(not value)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand
        case ast.Compare(left=left, ops=[test], comparators=others) if type(test) in _OPPOSITES:
            return ast.Compare(left, [_OPPOSITES[type(test)]()], others)
        case ast.BoolOp(op=ast.And(), values=parts):
            return join(ast.Or(), [negate(part) for part in parts])
        case ast.BoolOp(op=ast.Or(), values=parts):
            return join(ast.And(), [negate(part) for part in parts])
    return ast.UnaryOp(ast.Not(), tree)


def join(connective: ast.boolop, parts: list[ast.expr]) -> ast.expr:
    """Make the `and` or `or` of some tests, without the constants. Only its truth is kept, not its value."""
    deciding = isinstance(connective, ast.Or)
    kept: list[ast.expr] = []
    for part in parts:
        if isinstance(part, ast.Constant):
            if bool(part.value) == deciding:
                return ast.Constant(deciding)
        elif isinstance(part, ast.BoolOp) and type(part.op) is type(connective):
            kept += part.values
        else:
            kept.append(part)
    if not kept:
        return ast.Constant(not deciding)
    if len(kept) == 1:
        return kept[0]
    return bounded(ast.BoolOp(connective, kept))


def as_test(guard: Guard) -> ast.expr:
    """Make the one test that says that a guard holds."""
    return join(ast.And(), [test.tree for test in guard])


def narrow(guard: Guard, tree: ast.expr) -> Guard | None:
    """Give the guard with one more test; `None` if they cannot hold together."""
    tree = _given(guard, tree)
    if isinstance(tree, ast.Constant):
        return guard if tree.value else None
    if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
        for part in tree.values:
            narrower = narrow(guard, part)
            if narrower is None:
                return None
            guard = narrower
        return guard
    test = GuardTest(ast.unparse(tree), ast.unparse(negate(tree)), tree)
    # An `elif mode == "b"` need not repeat that the mode is not "a".
    return (*(known for known in guard if not _decides(test.tree, known.tree)), test)


def _given(guard: Guard, tree: ast.expr) -> ast.expr:
    """What is left to ask of a test where the guard holds."""
    text = ast.unparse(tree)
    for known in guard:
        if text in (known.text, known.opposite):
            return ast.Constant(text == known.text)
        answer = _decides(known.tree, tree)
        if answer is not None:
            return ast.Constant(answer)
    if isinstance(tree, ast.BoolOp):
        return join(tree.op, [_given(guard, part) for part in tree.values])
    return tree


def _decides(known: ast.expr, asked: ast.expr) -> bool | None:
    """What `x == literal` says of another comparison of `x`, and `getattr(x, "y", None)` of `x.y`."""
    match known, asked:
        case (
            ast.Call(
                func=ast.Name(id="builtins.getattr"),
                args=[owner, ast.Constant() as key, ast.Constant(value=None | False)],
            ),
            ast.Attribute(value=base, attr=name),
        ) if key.value == name and ast.dump(owner) == ast.dump(base):
            return True
        case (
            ast.Compare(left=subject, ops=[ast.Eq()], comparators=[ast.Constant(value=value)]),
            ast.Compare(
                left=left, ops=[ast.Eq() | ast.NotEq() as test], comparators=[ast.Constant() as other]
            ),
        ) if ast.dump(subject) == ast.dump(left):
            is_equal = value == other.value
            return is_equal if isinstance(test, ast.Eq) else not is_equal
    return None


def as_condition(guard: Guard) -> Condition | None:
    """Give the guard as a manifest spells it. Raises `InputError` if a manifest cannot."""
    if not guard:
        return None
    tree = copy.deepcopy(as_test(guard))
    if what := unreadable_part(tree):
        raise InputError(f"it depends on {what}, which a condition cannot ask")
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and "." in node.id:
            imports.append(node.id)
            node.id = node.id.rpartition(".")[2]
    return parse_condition(ast.unparse(tree), imports)
