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
class Test:
    text: str
    opposite: str
    tree: ast.expr = field(compare=False)


Guard = tuple[Test, ...]


def unreadable(what: str) -> ast.expr:
    """A test that has no meaning in a manifest. Two with the same words are the same test."""
    return ast.Name(_UNREADABLE + what, ast.Load())


def unreadable_part(tree: ast.expr) -> str | None:
    names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    found = next((name for name in names if name.startswith(_UNREADABLE)), None)
    return found and found.removeprefix(_UNREADABLE).partition(_CHECKSUM)[0]


def bounded(tree: ast.expr) -> ast.expr:
    """Branches can double a test at each step, and nobody could read such a condition anyway."""
    size = sum(1 for _ in itertools.islice(ast.walk(tree), _MOST_NODES))
    return (
        too_long(tree) if size == _MOST_NODES or (size > _MOST_UNREADABLE and unreadable_part(tree)) else tree
    )


def too_long(tree: ast.expr) -> ast.expr:
    """The checksum, which messages leave out, keeps different tests apart."""
    what = unreadable_part(tree) or "a test that is too long"
    return unreadable(f"{what}{_CHECKSUM}{zlib.crc32(ast.dump(tree).encode())}")


def negate(tree: ast.expr) -> ast.expr:
    match tree:
        case ast.Constant(value=value):
            return ast.Constant(not value)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand
        case ast.Compare(left=left, ops=[test], comparators=others) if type(test) in _OPPOSITES:
            return ast.Compare(left, [_OPPOSITES[type(test)]()], others)
        case ast.BoolOp(op=connective, values=values):
            return join(ast.Or() if isinstance(connective, ast.And) else ast.And(), list(map(negate, values)))
    return ast.UnaryOp(ast.Not(), tree)


def join(connective: ast.boolop, parts: list[ast.expr]) -> ast.expr:
    """`and` or `or` of some tests, without the constants. Only its truth is kept, not its value."""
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
    if len(kept) > 1:
        return bounded(ast.BoolOp(connective, kept))
    return kept[0] if kept else ast.Constant(not deciding)


def as_test(guard: Guard) -> ast.expr:
    return join(ast.And(), [each.tree for each in guard])


def narrow(guard: Guard, tree: ast.expr) -> Guard | None:
    """The guard with one more test; `None` if they cannot hold together."""
    tree = _given(guard, tree)
    if isinstance(tree, ast.Constant):
        return guard if tree.value else None
    if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
        result: Guard | None = guard
        for part in tree.values:
            result = None if result is None else narrow(result, part)
        return result
    test = Test(ast.unparse(tree), ast.unparse(negate(tree)), tree)
    # An `elif mode == "b"` need not repeat that the mode is not "a".
    return (*(each for each in guard if not _decides(test.tree, each.tree)), test)


def _given(guard: Guard, tree: ast.expr) -> ast.expr:
    """What is left to ask of a test where the guard holds."""
    text = ast.unparse(tree)
    for known in guard:
        if text in (known.text, known.opposite):
            return ast.Constant(text == known.text)
        if (answer := _decides(known.tree, tree)) is not None:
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
            return (value == other.value) == isinstance(test, ast.Eq)
    return None


def as_condition(guard: Guard) -> Condition | None:
    """The guard as a manifest spells it. Raises `InputError` if a manifest cannot."""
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
