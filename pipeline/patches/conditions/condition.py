"""When a patch applies: an expression over flags, decided at build time where it can be."""

from __future__ import annotations

import ast
import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .evaluation import Known, fold, joined, literal
from .syntax import FLAGS, conjuncts, expression_tree, is_flags, local_names, parse_expression


@dataclass(frozen=True)
class Condition:
    """An expression over the flags that says when a patch applies.

    Get one from `parse_condition` or `fold`, which keep `text` checked and in one spelling.
    """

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
        return expression_tree(self.text)

    @property
    def flag_names(self) -> frozenset[str]:
        """The flags read as `flags.NAME`. A function that gets `flags` whole may read others."""
        return frozenset(node.attr for node in _flag_reads(self._tree))

    @property
    def passes_flags(self) -> bool:
        """Whether a function gets `flags` whole, as in `is_enable_qlora(flags)`."""
        return _passes_flags(self._tree)

    @property
    def given(self) -> dict[str, object]:
        """The build-time flags that such a function must see, ahead of those from `flags_from`."""
        return dict(json.loads(self.given_json))

    def fold(self, flags: Mapping[str, object]) -> bool | Condition:
        """Return the answer if `flags` decides it, or else what is left to ask at run time.

        An imported function is never called here, so a call is left even if every flag is given.
        """
        flags = {**flags, **self.given}
        imported = local_names(self.imports)
        rest = fold(self._tree, flags, imported)
        if isinstance(rest, Known):
            return bool(rest.value)
        return _condition(rest, imported, flags)

    def source(
        self, flags_expression: str | None, imported: Mapping[str, str], *, whole_flags: str | None = None
    ) -> str:
        """Return the condition as Python for generated code, with text literals in ASCII.

        `flags_expression` gives the run-time flags as attributes (`None`: there is no `flags_from`), and
        `imported` holds an expression for each of `imports`. `whole_flags` is what a function gets for
        `flags`; the default builds an object that has `given` ahead of the run-time flags.
        """
        names = {name: imported[dotted] for name, dotted in local_names(self.imports).items()}
        names[FLAGS] = whole_flags or _flags_view(flags_expression, self.given)
        tree = _NameSubstituter(flags_expression or names[FLAGS], names).visit(expression_tree(self.text))
        return ast.unparse(_AsciiText().visit(tree))

    def to_json(self) -> dict[str, object]:
        """Return the condition as plain data."""
        return {"text": self.text, "imports": list(self.imports), "given": self.given}


def parse_condition(text: str | Iterable[str], imports: Iterable[str] = ()) -> Condition:
    """Check one expression, or several that must all hold. Raises `InputError`."""
    imported = local_names(imports)
    texts = [text] if isinstance(text, str) else list(text)
    parts: list[ast.expr] = []
    # An empty list is refused as empty text is.
    for expression in texts or [""]:
        parts += conjuncts(parse_expression(expression, imported))
    return _condition(joined(ast.And(), parts), imported, {})


def _condition(tree: ast.expr, imported: Mapping[str, str], flags: Mapping[str, object]) -> Condition:
    used = {imported[node.id] for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id != FLAGS}
    given = {}
    if _passes_flags(tree):
        given = dict(sorted(flags.items()))
    return Condition(ast.unparse(tree), tuple(sorted(used)), json.dumps(given))


def _flag_reads(tree: ast.expr) -> list[ast.Attribute]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and is_flags(node.value)]


def _passes_flags(tree: ast.expr) -> bool:
    mentions = [node for node in ast.walk(tree) if is_flags(node)]
    return len(mentions) > len(_flag_reads(tree))


def _flags_view(flags_expression: str | None, given: Mapping[str, object]) -> str:
    if flags_expression and not given:
        return flags_expression
    members = [f"{name!a}: {ast.unparse(literal(value))}" for name, value in given.items()]
    if flags_expression:
        members.append(f"'__getattr__': lambda _, name: getattr({flags_expression}, name)")
    return f"type('Flags', (), {{{', '.join(members)}}})()"


class _NameSubstituter(ast.NodeTransformer):
    """Puts the generated code's own expressions in the place of `flags` and of imported names."""

    def __init__(self, flags_expression: str, names: Mapping[str, str]) -> None:
        self.flags_expression = flags_expression
        self.names = names

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if is_flags(node.value):
            return ast.Attribute(expression_tree(self.flags_expression), node.attr, ast.Load())
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return expression_tree(self.names[node.id])


class _AsciiText(ast.NodeTransformer):
    """Escapes text literals, since generated code may land in a file of any encoding."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, str):
            return node
        # `unparse` writes a name as it stands.
        return ast.Name(ascii(node.value), ast.Load())
