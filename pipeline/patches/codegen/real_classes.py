"""Rewrite the uses that take only a real class, so that they work whether or not the name holds a proxy."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from ...pysource.bindings import dotted
from .. import marks
from ..analysis.class_uses import ClassUse
from ..analysis.generated_names import alias_of
from ..rewrite.editor import FileEditor

_TIGHT = (ast.Name, ast.Attribute, ast.Call, ast.Subscript)


def rewrite_class_uses(editor: FileEditor, uses: Iterable[ClassUse]) -> None:
    """Edit the uses in one file. Several classes may have the same one."""
    uses = list({_edited(use): use for use in uses}.values())
    for statement in dict.fromkeys(use.within for use in uses):
        editor.comment_above(statement, marks.REAL_CLASS)
    assignments: dict[tuple[ast.stmt, str], None] = {}
    for use in uses:
        if isinstance(use.around, ast.Compare):
            editor.replace(use.around, _equality(use, use.around))
            continue
        name = ".".join(dotted(use.node))
        real = f'getattr({name}, "_kiln_class", {name})'
        if isinstance(use.around, ast.MatchClass):
            # A pattern takes only a name.
            alias = alias_of(f"class.{name}")
            assignments[use.statement, f"{alias} = {real}"] = None
            real = alias
        editor.replace(use.node, real)
    for statement, line in assignments:
        editor.insert_before(statement, [line])


def _edited(use: ClassUse) -> ast.AST:
    return use.around if isinstance(use.around, ast.Compare) else use.node


def _equality(use: ClassUse, test: ast.Compare) -> str:
    """A proxy equals the class that it means. It goes first, since the other side may be an array."""
    other = test.comparators[0] if test.left is use.node else test.left
    text = use.source.segment(other)
    if not isinstance(other, _TIGHT) or "\n" in text:
        text = f"({text})"
    operator = "==" if isinstance(test.ops[0], ast.Is) else "!="
    return f"{'.'.join(dotted(use.node))} {operator} {text}"
