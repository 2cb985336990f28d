"""Copy a function's source, with its comments, under another name and indentation.

libcst is slow on a whole module, so it gets the text of that one function.
"""

from __future__ import annotations

import ast
import unicodedata
from collections.abc import Mapping, Sequence

import libcst as cst
from libcst.helpers import get_full_name_for_node

from ...pysource.bindings import Function, all_statements, imported_module
from ...pysource.importtime import annotations_of
from ...pysource.source import Source, SourceError
from .function_changes import FunctionChanges
from .layout import last_line

_SPACE = cst.SimpleWhitespace(" ")


def copy_function(
    source: Source, function: Function, changes: FunctionChanges, *, indent: str, unit: str
) -> list[str]:
    """Return the lines of a changed copy of an undecorated top-level function. Raises `SourceError`.

    The `def` is indented by `indent`, and each block by `unit` more. Relative imports become absolute.
    """
    text = _text_of(source, function)
    try:
        module = cst.parse_module(text)
        if indent and "\\\n" in text:
            module = module.visit(_BackslashIndenter(indent))
        copy = cst.ensure_type(module.body[0], cst.FunctionDef)
        copy = _SignatureRewriter(function, changes).rewrite(copy)
        copy = copy.with_changes(
            name=cst.Name(changes.name),
            body=_new_body(copy.body, function, changes, source.package),
            leading_lines=module.header,
        )
        if changes.decorator:
            copy = copy.with_changes(decorators=[cst.Decorator(cst.Name(changes.decorator))])
        return _render(copy, module.footer, indent, unit)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        raise SourceError("libcst cannot parse it") from None


def _text_of(source: Source, function: Function) -> str:
    """Return a function's lines, with the comments that touch it from above, and with `\\n` line ends."""
    place = source.tree.body.index(function)
    previous_end = 0
    if place > 0:
        previous_end = source.tree.body[place - 1].end_lineno or 0
    first = function.lineno
    while first - 1 > previous_end and _is_plain_comment(source.lines[first - 2], first - 1):
        first -= 1
    lines = source.lines[first - 1 : last_line(source.lines, function)]
    return "".join(line.rstrip("\r\n") + "\n" for line in lines)


def _is_plain_comment(line: str, number: int) -> bool:
    is_file_header = number <= 2 and (line.startswith("#!") or "coding" in line)
    return line.startswith("#") and not is_file_header


def _render(function: cst.FunctionDef, footer: Sequence[cst.EmptyLine], indent: str, unit: str) -> list[str]:
    module = cst.Module([function], footer=footer, default_indent=unit)
    if not indent:
        return module.code.split("\n")[:-1]
    # libcst indents by nesting. A block's text starts with the end of the line that opens it.
    block = cst.IndentedBlock([function], indent=indent, footer=footer)
    return module.code_for_node(block).split("\n")[1:-1]


def _new_body(
    suite: cst.BaseSuite, function: Function, changes: FunctionChanges, package: str
) -> cst.BaseSuite:
    block = _as_block(suite)
    # A pass over the tree costs as much as parsing it, and most functions need none.
    if changes.in_body:
        block = cst.ensure_type(block.visit(_NameReplacer(changes.in_body)), cst.IndentedBlock)
    if any(isinstance(node, ast.ImportFrom) and node.level for node in all_statements(function)):
        block = cst.ensure_type(block.visit(_ImportResolver(package)), cst.IndentedBlock)

    prologue = [cst.parse_statement(statement) for statement in changes.prologue]
    first, *rest = block.body
    if ast.get_docstring(function, clean=False) is not None:
        return block.with_changes(body=[first, *prologue, *rest])
    if prologue and isinstance(first, cst.SimpleStatementLine | cst.BaseCompoundStatement):
        # Comments that touch the first statement stay with it. The lines above them stay at the top.
        above = list(first.leading_lines)
        touching: list[cst.EmptyLine] = []
        while above and above[-1].comment:
            touching.insert(0, above.pop())
        prologue[0] = prologue[0].with_changes(leading_lines=above)
        first = first.with_changes(leading_lines=touching)
    return block.with_changes(body=[*prologue, first, *rest])


def _as_block(suite: cst.BaseSuite) -> cst.IndentedBlock:
    """Return an indented block whose first statement, which may be a docstring, has a line to itself."""
    if isinstance(suite, cst.SimpleStatementSuite):
        line = cst.SimpleStatementLine(suite.body, trailing_whitespace=suite.trailing_whitespace)
        suite = cst.IndentedBlock([line])
    block = cst.ensure_type(suite, cst.IndentedBlock)
    first, *rest = block.body
    if not isinstance(first, cst.SimpleStatementLine) or len(first.body) == 1:
        return block
    head = first.body[0].with_changes(semicolon=cst.MaybeSentinel.DEFAULT)
    head_line = cst.SimpleStatementLine([head], leading_lines=first.leading_lines)
    tail_line = first.with_changes(body=first.body[1:], leading_lines=[])
    return block.with_changes(body=[head_line, tail_line, *rest])


class _SignatureRewriter(cst.CSTTransformer):
    """Changes the defaults and annotations of one function's own signature."""

    def __init__(self, function: Function, changes: FunctionChanges) -> None:
        super().__init__()
        self._changes = changes
        # Both trees give the annotations in source order.
        self._parsed_annotations = iter(annotations_of(function))

    def rewrite(self, function: cst.FunctionDef) -> cst.FunctionDef:
        parameters = function.params.visit(self)
        return function.with_changes(params=parameters, returns=self._annotation(function.returns))

    def visit_Param(self, node: cst.Param) -> bool:
        # The parameters of a lambda inside it are not the function's.
        return False

    def leave_Param(self, original_node: cst.Param, updated_node: cst.Param) -> cst.Param:
        parameter = updated_node.with_changes(annotation=self._annotation(updated_node.annotation))
        if parameter.default is None:
            return parameter
        return parameter.with_changes(
            default=parameter.default.visit(_NameReplacer(self._changes.in_defaults))
        )

    def _annotation(self, node: cst.Annotation | None) -> cst.Annotation | None:
        if node is None:
            return None
        if self._changes.quote_annotations:
            text = ast.unparse(next(self._parsed_annotations))
            return node.with_changes(annotation=cst.SimpleString(ascii(text)))
        return cst.ensure_type(node.visit(_NameReplacer(self._changes.in_annotations)), cst.Annotation)


class _NameReplacer(cst.CSTTransformer):
    """Replaces variables. To libcst, an attribute, a keyword and an imported module are a `Name` too."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        super().__init__()
        self._replacements = replacements
        self._not_variables: set[cst.Name | None] = set()

    def visit_Attribute(self, node: cst.Attribute) -> None:
        self._not_variables.add(node.attr)

    def visit_Arg(self, node: cst.Arg) -> None:
        self._not_variables.add(node.keyword)

    def visit_MatchKeywordElement(self, node: cst.MatchKeywordElement) -> None:
        self._not_variables.add(node.key)

    def visit_Import(self, node: cst.Import) -> bool:
        return False

    def visit_ImportFrom(self, node: cst.ImportFrom) -> bool:
        return False

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        # Python reads a name in its normal form, so `µ` (micro) and `μ` (mu) are one variable.
        name = unicodedata.normalize("NFKC", original_node.value)
        if name not in self._replacements or original_node in self._not_variables:
            return updated_node
        replacement = cst.parse_expression(self._replacements[name])
        return replacement.with_changes(lpar=updated_node.lpar, rpar=updated_node.rpar)


class _ImportResolver(cst.CSTTransformer):
    """Makes the relative imports of a module in `package` absolute."""

    def __init__(self, package: str) -> None:
        super().__init__()
        self._package = package

    def leave_ImportFrom(self, original_node: cst.ImportFrom, updated_node: cst.ImportFrom) -> cst.ImportFrom:
        if not updated_node.relative:
            return updated_node
        written = None
        if updated_node.module is not None:
            written = get_full_name_for_node(updated_node.module)
        module = imported_module(ast.ImportFrom(written, [], len(updated_node.relative)), self._package)
        return updated_node.with_changes(
            module=cst.parse_expression(module),
            relative=[],
            whitespace_after_from=_SPACE,
            whitespace_before_import=_SPACE,
        )


class _BackslashIndenter(cst.CSTTransformer):
    """Indents the lines that follow a backslash, which libcst would leave where they are."""

    def __init__(self, indent: str) -> None:
        super().__init__()
        self._indent = indent

    def visit_FormattedString(self, node: cst.FormattedString) -> bool:
        return False

    def leave_SimpleWhitespace(
        self, original_node: cst.SimpleWhitespace, updated_node: cst.SimpleWhitespace
    ) -> cst.SimpleWhitespace:
        return cst.SimpleWhitespace(updated_node.value.replace("\n", "\n" + self._indent))
