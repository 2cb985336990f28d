"""Find expressions and statements in a function by their syntax tree, with libcst, and replace them."""

from __future__ import annotations

import ast
import contextlib
import difflib
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import libcst as cst
from libcst.metadata import CodePosition, MetadataWrapper, PositionProvider

from ...pysource.source import SourceError, parse_quietly
from ..patch import Edit, fragment_tree, parameters_of

# The names that are no expressions: `x.name`, `f(name=1)`, and those that a statement declares.
_NAME_FIELDS = ("attr", "keyword", "name", "names", "module")


@dataclass(frozen=True)
class _Fragment:
    """An expression, or a run of statements, where it stands in the text."""

    start: CodePosition
    end: CodePosition
    is_statement: bool
    parameters: tuple[tuple[str, str], ...] = ()
    """Of a run of parameters: each as `parameters_of` spells it, and as it is written."""


def with_edits(
    lines: Sequence[str],
    edits: Sequence[Edit],
    *,
    first_line: int,
    guard: str | None,
    prologue: Sequence[str],
) -> str:
    """Give the text of a definition with all its edits made. Raises `SourceError` unless each fits once.

    With a `guard`, the old code stays for when that is false. `prologue` goes before each edited body.
    """
    text = _DefinitionText(lines, first_line)
    changes: list[tuple[CodePosition, CodePosition, str]] = []
    functions: dict[cst.FunctionDef, None] = {}
    for edit in edits:
        function, fragment = text.only_match(edit)
        functions[function] = None
        changes.append((fragment.start, fragment.end, text.replacement(fragment, edit, guard)))
    if prologue:
        changes += [text.prologue_of(function, prologue) for function in functions]
    return text.changed(changes)


def count_matches(lines: Sequence[str], edits: Sequence[Edit]) -> list[int]:
    """Say how often each edit's `old` occurs in a definition."""
    text = _DefinitionText(lines, 1)
    return [len(text.matches(edit)) for edit in edits]


class _DefinitionText:
    """The lines of a `def` or a `class`, which may be indented."""

    def __init__(self, lines: Sequence[str], first_line: int) -> None:
        # In a block of its own, so that its strings and continued lines stay as they are.
        self._head = "if 1:\n" if lines[0][:1].isspace() else ""
        self._lines = [*self._head.splitlines(keepends=True), *lines]
        self._offset = first_line - 1 - self._head.count("\n")
        self._newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
        try:
            self._module = cst.parse_module("".join(self._lines))
        except cst.ParserSyntaxError as error:
            raise SourceError(f"libcst cannot parse it: {error.message}") from None
        self._places = MetadataWrapper(self._module, unsafe_skip_copy=True).resolve(PositionProvider)
        self._parts = [(function, list(_walk(function.body))) for function in _outer_functions(self._module)]

    def matches(self, edit: Edit) -> list[tuple[cst.FunctionDef, _Fragment]]:
        old, new = fragment_tree(edit.old).body, fragment_tree(edit.new).body
        if edit.is_of_parameters:
            runs = ((function, self._parameters(function, old[0])) for function, _ in self._parts)
            return [(function, run) for function, run in runs if run is not None]
        find = self._expressions if _is_expression(old) and _is_expression(new) else self._statements
        return [(function, fragment) for function, nodes in self._parts for fragment in find(nodes, old)]

    def only_match(self, edit: Edit) -> tuple[cst.FunctionDef, _Fragment]:
        found = self.matches(edit)
        if len(found) == 1:
            return found[0]
        old = _shortened(edit.old)
        if found:
            lines = ", ".join(str(fragment.start.line + self._offset) for _, fragment in found)
            message = f"`{old}` occurs {len(found)} times in it, on lines {lines}"
            raise SourceError(message, "Put more of the code around it into `old` and `new`.")
        if edit.is_of_parameters:
            headers = (self._module.code_for_node(function.params) for function, _ in self._parts)
            raise SourceError(f"it has no parameters `{old}`", f"It has `{_shortened('; '.join(headers))}`.")
        raise SourceError(f"`{old}` does not occur in its body", self._nearest(edit))

    def replacement(self, fragment: _Fragment, edit: Edit, guard: str | None) -> str:
        new = textwrap.dedent(edit.new).strip()
        if edit.is_of_parameters:
            if guard is not None:
                raise SourceError("a signature cannot follow a flag at run time", "Edit it with no `when`.")
            # Those that stay keep their annotations.
            written = dict(fragment.parameters)
            return ", ".join(written.get(one, one) for one in parameters_of(fragment_tree(new).body[0]))
        if not fragment.is_statement:
            new = _in_parentheses(new)
            if guard is not None:
                return f"({new} if {guard} else {_in_parentheses(self._text(fragment.start, fragment.end))})"
            return self._with_fewest_parentheses(fragment, new)
        new = new or "pass"
        if guard is not None:
            unit = self._module.default_indent
            old = ast.unparse(fragment_tree(edit.old))
            new = f"if {guard}:\n{_indented(new, unit)}\nelse:\n{_indented(old, unit)}"
        before = self._lines[fragment.start.line - 1][: fragment.start.column]
        after = self._lines[fragment.end.line - 1][fragment.end.column :].strip()
        is_plain = "\n" not in new and not hasattr(fragment_tree(new).body[0], "body") and "#" not in new
        if (before.strip() or after.startswith(";")) and not is_plain:
            message = (
                f"`{_shortened(edit.old)}` shares its line with other code, so only one line can replace it"
            )
            raise SourceError(message, "Edit the whole of that line.")
        return _indented(new, before).lstrip().replace("\n", self._newline) if "\n" in new else new

    def prologue_of(
        self, function: cst.FunctionDef, lines: Sequence[str]
    ) -> tuple[CodePosition, CodePosition, str]:
        """Put statements before a function's first, or after its docstring."""
        first = function.body.body[0]
        place = self._places[first]
        indent = self._lines[place.start.line - 1][: place.start.column]
        separator = "; " if indent.strip() else self._newline + indent
        if function.get_docstring() is not None:
            return place.end, place.end, "".join(separator + line for line in lines)
        start = self._start_of(first)
        return start, start, "".join(line + separator for line in lines)

    def changed(self, changes: list[tuple[CodePosition, CodePosition, str]]) -> str:
        spans = sorted((self._index(start), self._index(end), new) for start, end, new in changes)
        if any(later[0] < earlier[1] for earlier, later in itertools.pairwise(spans)):
            raise SourceError("two of its edits overlap", "Make them one edit.")
        text = "".join(self._lines)
        for start, end, new in reversed(spans):
            text = text[:start] + new + text[end:]
        return text.removeprefix(self._head)

    def _expressions(self, nodes: list[cst.CSTNode], old: list[ast.stmt]) -> Iterator[_Fragment]:
        wanted = ast.unparse(old[0])
        kind = type(cst.parse_expression(f"({wanted})"))
        is_text = kind in (cst.SimpleString, cst.FormattedString)
        for node in nodes:
            is_alike = isinstance(node, kind) or (is_text and isinstance(node, cst.ConcatenatedString))
            if is_alike and _spelling(f"({self._module.code_for_node(node)})") == wanted:
                yield _Fragment(self._places[node].start, self._places[node].end, is_statement=False)

    def _statements(self, nodes: list[cst.CSTNode], old: list[ast.stmt]) -> Iterator[_Fragment]:
        wanted = [ast.unparse(statement) for statement in old]
        for node in nodes:
            if isinstance(node, cst.BaseSuite):
                statements = list(_statements_in(node))
                for index in range(len(statements) - len(wanted) + 1):
                    run = statements[index : index + len(wanted)]
                    if all(
                        _spelling(self._module.code_for_node(one)) == text
                        for one, text in zip(run, wanted, strict=True)
                    ):
                        yield _Fragment(self._start_of(run[0]), self._places[run[-1]].end, is_statement=True)

    def _parameters(self, function: cst.FunctionDef, old: ast.stmt) -> _Fragment | None:
        # `*` and `/` stand in the way of a run.
        spans = [
            self._span_of(node) if isinstance(node, cst.Param) else None for node in function.params.children
        ]
        written = [self._text(*span) if span else "" for span in spans]
        spelt = ["".join(parameters_of(fragment_tree(f"def({text})").body[0])) for text in written]
        wanted = parameters_of(old)
        for start in range(len(spans) if wanted else 0):
            end = start + len(wanted)
            if spelt[start:end] == wanted and (first := spans[start]) and (last := spans[end - 1]):
                kept = tuple(zip(wanted, written[start:end], strict=True))
                return _Fragment(first[0], last[1], is_statement=False, parameters=kept)
        return None

    def _span_of(self, parameter: cst.Param) -> tuple[CodePosition, CodePosition]:
        """libcst's own place for a parameter ends with its name."""
        last = parameter.default or (
            parameter.annotation.annotation if parameter.annotation else parameter.name
        )
        return self._places[parameter].start, self._places[[last, *last.rpar][-1]].end

    def _start_of(self, statement: cst.CSTNode) -> CodePosition:
        return self._places[next(iter(getattr(statement, "decorators", ())), statement)].start

    def _with_fewest_parentheses(self, fragment: _Fragment, new: str) -> str:
        """Leave them out where the tree is the same without."""
        bare = new.removeprefix("(").removesuffix(")")
        with contextlib.suppress(SyntaxError):
            texts = (self._head + self.changed([(fragment.start, fragment.end, one)]) for one in (new, bare))
            if "\n" not in bare and len({ast.dump(parse_quietly(text)) for text in texts}) == 1:
                return bare
        return new.replace("\n", self._newline)

    def _nearest(self, edit: Edit) -> str:
        wanted = ast.unparse(fragment_tree(edit.old))
        spelt: dict[str, int] = {}
        for node in ast.walk(parse_quietly("".join(self._lines))):
            if isinstance(node, ast.expr | ast.stmt):
                spelt.setdefault(ast.unparse(node), node.lineno + self._offset)
        if wanted in spelt:
            return (
                "It is in a decorator, which cannot be edited, or in the signature: write `def(name=value)`."
            )
        (nearest,) = difflib.get_close_matches(wanted, spelt, n=1, cutoff=0)
        return f"The nearest code is on line {spelt[nearest]}: `{_shortened(nearest)}`."

    def _text(self, start: CodePosition, end: CodePosition) -> str:
        return "".join(self._lines)[self._index(start) : self._index(end)]

    def _index(self, position: CodePosition) -> int:
        return sum(map(len, self._lines[: position.line - 1])) + position.column


def _outer_functions(node: cst.CSTNode) -> Iterator[cst.FunctionDef]:
    if isinstance(node, cst.FunctionDef):
        yield node
    elif isinstance(node, cst.Module | cst.BaseCompoundStatement | cst.BaseSuite | cst.Else):
        for child in node.children:
            yield from _outer_functions(child)


def _walk(top: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """Yield the nodes, but for those that are no expression of their own in Python's grammar."""
    pending = [(top, True)]
    while pending:
        node, is_whole = pending.pop()
        if is_whole:
            yield node
        parts = [getattr(node, field, None) for field in _NAME_FIELDS]
        if isinstance(node, cst.ConcatenatedString):
            parts += [node.left, node.right]
        if isinstance(node, cst.BooleanOperation) and _is_continued(node):
            parts.append(node.left)
        pending += [(child, not any(child is part for part in parts)) for child in reversed(node.children)]


def _is_continued(node: cst.BooleanOperation) -> bool:
    """`a and b and c` is one operation, of which `a and b` is no part."""
    left = node.left
    return (
        isinstance(left, cst.BooleanOperation)
        and type(left.operator) is type(node.operator)
        and not left.lpar
    )


def _statements_in(suite: cst.BaseSuite) -> Iterator[cst.CSTNode]:
    for statement in suite.body:
        yield from statement.body if isinstance(statement, cst.SimpleStatementLine) else [statement]


def _is_expression(statements: list[ast.stmt]) -> bool:
    return len(statements) == 1 and isinstance(statements[0], ast.Expr)


def _spelling(code: str) -> str | None:
    """Spell code in the one way that its syntax tree gives."""
    try:
        return ast.unparse(parse_quietly(code))
    except SyntaxError:
        return None


def _in_parentheses(expression: str) -> str:
    return f"({expression}\n)" if "#" in expression else f"({expression})"


def _indented(code: str, indent: str) -> str:
    """Indent statements, but not the insides of their strings."""
    parsed = cst.parse_module(f"{code}\n")
    first, *others = parsed.body
    body = [first.with_changes(leading_lines=[*parsed.header, *first.leading_lines]), *others]
    block = cst.If(cst.Name("x"), cst.IndentedBlock(body, indent=indent))
    return parsed.code_for_node(block).partition("\n")[2].rstrip("\n")


def _shortened(code: str) -> str:
    return textwrap.shorten(code, 100, placeholder=" ...")
