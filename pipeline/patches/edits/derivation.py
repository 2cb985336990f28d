"""Work out the smallest edits that turn one function into another, each of which matches just once."""

from __future__ import annotations

import ast
import copy
import difflib
from collections import Counter

from ...pysource.bindings import Function
from ...pysource.source import SourceError, parse_quietly
from ..patch import Edit, fragment_tree, parameters_of
from ..rewrite.fragments import with_edits

_FEWEST_LINES = 3
_Span = tuple[int, int, int, int]


def is_edited_copy(original: ast.stmt, patch: ast.stmt) -> bool:
    """Say whether a patch keeps at least half of its original's lines, however they are laid out."""
    old, new = (ast.unparse(_bare(node)).split("\n")[1:] for node in (original, patch))
    kept = Counter(line.strip() for line in old) & Counter(line.strip() for line in new)
    return len(old) >= _FEWEST_LINES and 2 * kept.total() >= len(old)


def edits_between(lines: list[str], original: Function, patch: Function) -> list[Edit]:
    """Give edits of the original's `lines` that are proven to make the patch's tree. Raises `SourceError`.

    Names, docstrings and annotations, which do not run, may differ.
    """
    old, new = _bare(original), _bare(patch)
    if _spelt(old.decorator_list) != _spelt(new.decorator_list) or type(old) is not type(new):
        raise SourceError("it differs in its decorators")
    edits = [*_of_parameters(old, new), *(_Differ(old).of_block(old.body, new.body) or ())]
    if not edits:
        raise SourceError("it changes nothing")
    text = with_edits(lines, edits, first_line=1, guard=None, prologue=())
    made: ast.stmt = parse_quietly(f"if 1:\n{text}" if text[0].isspace() else text).body[0]
    made = made.body[0] if isinstance(made, ast.If) else made
    if ast.dump(_bare(made)) != ast.dump(new):
        raise SourceError("no edits were found that give it")
    return edits


def _of_parameters(original: Function, patch: Function) -> list[Edit]:
    old, new = parameters_of(original), parameters_of(patch)
    runs: list[list[int]] = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        # One that stays says where the others go.
        if start == end or new_start == new_end:
            before = int(start > 0 and old[start - 1] not in "*/")
            start, end, new_start, new_end = (
                start - before,
                end + 1 - before,
                new_start - before,
                new_end + 1 - before,
            )
        if runs and start < runs[-1][1]:
            start, _, new_start, _ = runs.pop()
        runs.append([start, end, new_start, new_end])
    edits = [Edit(f"def({', '.join(old[a:b])})", f"def({', '.join(new[c:d])})") for a, b, c, d in runs]
    try:
        for edit in edits:
            fragment_tree(edit.old)
            fragment_tree(edit.new)
    except SyntaxError:
        raise SourceError("it differs in which parameters are keywords") from None
    return edits


def _bare(definition: ast.stmt) -> Function:
    """Copy a definition without what does not run."""
    bare: Function = copy.copy(definition)  # type: ignore[assignment]
    bare.name = "_"
    if ast.get_docstring(bare) is not None:
        bare.body = bare.body[1:] or [ast.Pass()]
    if isinstance(bare, Function):
        bare.returns, bare.args = None, copy.deepcopy(bare.args)
        for node in ast.walk(bare.args):
            if isinstance(node, ast.arg):
                node.annotation = None
    return bare


def _spelt(nodes: ast.AST | list[ast.expr] | list[ast.stmt]) -> str:
    return "\n".join(map(ast.unparse, nodes if isinstance(nodes, list) else [nodes]))


class _Differ:
    """Each method gives `None` where only an edit of something larger can make the change."""

    def __init__(self, function: Function) -> None:
        self._nodes = [node for statement in function.body for node in ast.walk(statement)]
        lists = (value for node in (function, *self._nodes) for _, value in ast.iter_fields(node))
        self._blocks = [list(map(_spelt, value)) for value in lists if _is_block(value)]

    def of_block(self, old: list[ast.stmt], new: list[ast.stmt]) -> list[Edit] | None:
        matcher = difflib.SequenceMatcher(None, [*map(_spelt, old)], [*map(_spelt, new)], autojunk=False)
        inner: dict[int, list[Edit]] = {}
        spans: list[_Span] = []
        for tag, *span in matcher.get_opcodes():
            if tag != "equal":
                spans += self._spans_left(old, new, span, inner)
        widened = self._widened(old, spans)
        if widened is None:
            return None
        for start, end, new_start, new_end in widened:
            inner = {place: edits for place, edits in inner.items() if not start <= place < end}
            inner[start] = [Edit(_spelt(old[start:end]), _spelt(new[new_start:new_end]))]
        return [edit for place in sorted(inner) for edit in inner[place]]

    def _spans_left(
        self, old: list[ast.stmt], new: list[ast.stmt], span: list[int], inner: dict[int, list[Edit]]
    ) -> list[_Span]:
        """Edit inside the statements that have a near twin, and give the spans between those."""
        start, end, new_start, new_end = span
        left = []
        for place in range(start, end):
            twin = next((at for at in range(new_start, new_end) if _is_near(old[place], new[at])), None)
            edits = None if twin is None else self._of_parts(old[place], new[twin])
            if twin is not None and edits is not None:
                inner[place] = edits
                left.append((start, place, new_start, twin))
                start, new_start = place + 1, twin + 1
        left.append((start, end, new_start, new_end))
        return [one for one in left if one[0] < one[1] or one[2] < one[3]]

    def _widened(self, old: list[ast.stmt], spans: list[_Span]) -> list[_Span] | None:
        """Add neighbours, the shorter first, until each span has code on both sides and occurs once."""
        done: list[_Span] = []
        while spans:
            start, end, new_start, new_end = spans.pop(0)
            if done and start < done[-1][1]:
                earlier = done.pop()
                spans.insert(0, (earlier[0], end, earlier[2], new_end))
            elif spans and end > spans[0][0]:
                later = spans.pop(0)
                spans.insert(0, (start, later[1], new_start, later[3]))
            elif start < end and new_start < new_end and self._occurs_once(old[start:end]):
                done.append((start, end, new_start, new_end))
            elif start > 0 and (end == len(old) or len(_spelt(old[start - 1])) < len(_spelt(old[end]))):
                spans.insert(0, (start - 1, end, new_start - 1, new_end))
            elif end < len(old):
                spans.insert(0, (start, end + 1, new_start, new_end + 1))
            else:
                return None
        return done

    def _of_node(self, old: ast.AST, new: ast.AST) -> list[Edit] | None:
        if ast.dump(old) == ast.dump(new):
            return []
        edits = None if isinstance(old, ast.JoinedStr) else self._of_parts(old, new)
        if edits is not None:
            return edits
        # A bare name or number would too easily match something else after an upgrade.
        is_fragile = isinstance(old, ast.Name | ast.Constant)
        stands_alone = not any(
            isinstance(node, ast.Slice | ast.Starred)
            for node in (old, new, *getattr(old, "elts", ()), *getattr(new, "elts", ()))
        )
        if isinstance(old, ast.expr) and stands_alone and not is_fragile and self._count(old) == 1:
            return [Edit(_spelt(old), _spelt(new))]
        return None

    def _of_parts(self, old: ast.AST, new: ast.AST) -> list[Edit] | None:
        if type(old) is not type(new):
            return None
        edits = []
        for (_, ours), (_, theirs) in zip(ast.iter_fields(old), ast.iter_fields(new), strict=True):
            found = self._of_field(old, ours, theirs)
            if found is None:
                return None
            edits += found
        return edits

    def _of_field(self, owner: ast.AST, old: object, new: object) -> list[Edit] | None:
        if isinstance(old, ast.AST) and isinstance(new, ast.AST):
            return self._of_node(old, new)
        if not (isinstance(old, list) and isinstance(new, list)):
            return [] if type(old) is type(new) and old == new else None
        if _is_block(old) and _is_block(new):
            # An `elif` is no statement that could be replaced.
            is_elif = (
                isinstance(owner, ast.If) and old is owner.orelse and old[0].col_offset == owner.col_offset
            )
            if not is_elif:
                return self.of_block(old, new)
        if len(old) != len(new):
            return None
        found = [self._of_field(owner, ours, theirs) for ours, theirs in zip(old, new, strict=True)]
        return None if None in found else [edit for edits in found for edit in edits or ()]

    def _count(self, expression: ast.expr) -> int:
        text = _spelt(expression)
        return sum(type(node) is type(expression) and _spelt(node) == text for node in self._nodes)

    def _occurs_once(self, statements: list[ast.stmt]) -> bool:
        if len(statements) == 1 and isinstance(statements[0], ast.Expr):
            return self._count(statements[0].value) == 1
        run = list(map(_spelt, statements))
        return (
            sum(block[at : at + len(run)] == run for block in self._blocks for at in range(len(block))) == 1
        )


def _is_block(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], ast.stmt)


def _is_near(old: ast.stmt, new: ast.stmt) -> bool:
    ours, theirs = (_spelt(node).replace("(", " ").split() for node in (old, new))
    return (
        type(old) is type(new) and difflib.SequenceMatcher(None, ours, theirs, autojunk=False).ratio() >= 0.5
    )
