"""Give a function the layout that can be moved line by line: a block, with the target's own indentation."""

from __future__ import annotations

import libcst as cst

from ...pysource.source import NotInlined


def reshape(text: str, unit: str) -> str:
    """`text` holds one `def`. Its first statement, which may be a docstring, gets a line of its own."""
    try:
        module = cst.parse_module(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        raise NotInlined("libcst cannot parse it") from None
    function = cst.ensure_type(module.body[0], cst.FunctionDef)
    block = function.body
    if isinstance(block, cst.SimpleStatementSuite):
        line = cst.SimpleStatementLine(block.body, trailing_whitespace=block.trailing_whitespace)
        block = cst.IndentedBlock([line])
    body = list(block.body)
    first = body[0]
    if isinstance(first, cst.SimpleStatementLine) and len(first.body) > 1:
        head = first.body[0].with_changes(semicolon=cst.MaybeSentinel.DEFAULT)
        rest = first.with_changes(body=first.body[1:], leading_lines=[])
        body[:1] = [cst.SimpleStatementLine([head], leading_lines=first.leading_lines), rest]
    function = function.with_changes(body=block.with_changes(body=body))
    return module.with_changes(body=[function], default_indent=unit).code
