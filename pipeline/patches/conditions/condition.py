"""When a patch applies: an expression over flags, decided at build time where it can be."""

from __future__ import annotations

import ast
import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .folding import Known, fold, literal
from .syntax import FLAGS, attribute_path, local_names, parse_expression


@dataclass(frozen=True)
class Condition:
    """Made by `parse_condition` and `fold`, which keep `text` checked and in one spelling."""

    text: str
    """Python over `flags` and the last parts of `imports`."""
    imports: tuple[str, ...] = ()
    """The dotted names that `text` uses."""
    given_json: str = "{}"
    """`given`, in a form that can be hashed."""

    def __str__(self) -> str:
        return self.text

    @functools.cached_property
    def _tree(self) -> ast.expr:
        return _expression(self.text)

    @property
    def flag_names(self) -> frozenset[str]:
        """The flags read as `flags.NAME`. A function that gets `flags` whole may read others."""
        return frozenset(node.attr for node in _flag_reads(self._tree))

    @property
    def passes_flags(self) -> bool:
        """Whether a function gets `flags` whole, as in `is_enable_qlora(flags)`."""
        return _passes_flags(self._tree)

    @property
    def given(self) -> dict[str, Any]:
        """The build-time flags that such a function must see, ahead of those from `flags_from`."""
        return dict(json.loads(self.given_json))

    def fold(self, flags: Mapping[str, Any]) -> bool | Condition:
        """The answer if `flags` decides it, or else what is left to ask at run time.

        An imported function is never called here, so a call is left even if every flag is given.
        """
        flags, imported = {**flags, **self.given}, local_names(self.imports)
        rest = fold(self._tree, flags, imported)
        return bool(rest.value) if isinstance(rest, Known) else _condition(rest, imported, flags)

    def source(
        self, flags_expression: str | None, imported: Mapping[str, str], *, whole_flags: str | None = None
    ) -> str:
        """Python for generated code, with text literals in ASCII.

        `flags_expression` gives the run-time flags as attributes (`None`: there is no `flags_from`), and
        `imported` holds an expression for each of `imports`. `whole_flags` is what a function gets for
        `flags`; the default builds an object that has `given` ahead of the run-time flags.
        """
        names = {name: imported[dotted] for name, dotted in local_names(self.imports).items()}
        names[FLAGS] = whole_flags or _flags_view(flags_expression, self.given)
        tree = _Respell(flags_expression or names[FLAGS], names).visit(_expression(self.text))
        return ast.unparse(_AsciiText().visit(tree))

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "imports": list(self.imports), "given": self.given}


def parse_condition(text: str | Iterable[str], imports: Iterable[str] = ()) -> Condition:
    """Check one expression, or several that must all hold. Raises `InputError`."""
    imported = local_names(imports)
    parts: list[ast.expr] = []
    for each in [text] if isinstance(text, str) else list(text) or [""]:
        tree = parse_expression(each, imported)
        parts += tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]
    return _condition(parts[0] if len(parts) == 1 else ast.BoolOp(ast.And(), parts), imported, {})


def _condition(tree: ast.expr, imported: Mapping[str, str], flags: Mapping[str, Any]) -> Condition:
    used = {imported[node.id] for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id != FLAGS}
    given = dict(sorted(flags.items())) if _passes_flags(tree) else {}
    return Condition(ast.unparse(tree), tuple(sorted(used)), json.dumps(given))


def _flag_reads(tree: ast.expr) -> list[ast.Attribute]:
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return [node for node in attributes if attribute_path(node.value) == [FLAGS]]


def _passes_flags(tree: ast.expr) -> bool:
    mentions = sum(isinstance(node, ast.Name) and node.id == FLAGS for node in ast.walk(tree))
    return mentions > len(_flag_reads(tree))


def _flags_view(flags_expression: str | None, given: Mapping[str, Any]) -> str:
    if flags_expression and not given:
        return flags_expression
    members = [f"{name!a}: {ast.unparse(literal(value))}" for name, value in given.items()]
    if flags_expression:
        members.append(f"'__getattr__': lambda _, name: getattr({flags_expression}, name)")
    return f"type('Flags', (), {{{', '.join(members)}}})()"


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class _Respell(ast.NodeTransformer):
    def __init__(self, flags_expression: str, names: Mapping[str, str]) -> None:
        self.flags_expression, self.names = flags_expression, names

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if attribute_path(node.value) == [FLAGS]:
            return ast.Attribute(_expression(self.flags_expression), node.attr, ast.Load())
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return _expression(self.names[node.id])


class _AsciiText(ast.NodeTransformer):
    """Generated code may land in a file of any encoding. `unparse` writes a name as it stands."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Name(ascii(node.value), ast.Load()) if isinstance(node.value, str) else node
