"""When a patch applies: an expression over flags, decided at build time where it can be."""

from __future__ import annotations

import ast
import dataclasses
import functools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...errors import InputError
from .assumptions import Assumptions, ImportedUse, imported_use
from .evaluation import fold, joined
from .syntax import FLAGS, conjuncts, expression_tree, is_flags, local_names, looked_up_flag, parse_expression
from .values import Known, literal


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
    spelling: str = field(default="", compare=False, repr=False)
    """The user's own text, on one line. Empty once a part is folded away."""

    def __str__(self) -> str:
        return self.text

    @property
    def written(self) -> str:
        """The condition as the user wrote it, or what is left of it."""
        return self.spelling or self.text

    @functools.cached_property
    def _tree(self) -> ast.expr:
        return expression_tree(self.text)

    @property
    def flag_names(self) -> frozenset[str]:
        """The flags read as `flags.NAME`. A function that gets `flags` whole may read others."""
        return frozenset(node.attr for node in _flag_reads(self._tree))

    @property
    def looked_up_flags(self) -> frozenset[str]:
        """The flags read by `getattr` or `hasattr`, which need not exist."""
        return frozenset(_flag_lookups(self._tree, local_names(self.imports)))

    @property
    def imported_uses(self) -> list[ImportedUse]:
        """What it reads and calls of its imports, other than built-ins."""
        imported = local_names(self.imports)
        uses = []
        nodes: list[ast.AST] = [self._tree]
        for node in nodes:
            use = imported_use(node, imported)
            if use is None:
                nodes += ast.iter_child_nodes(node)
                continue
            if isinstance(node, ast.Call):
                nodes += [*node.args, *node.keywords]
            if not use.name.startswith("builtins."):
                uses.append(use)
        return uses

    @property
    def passes_flags(self) -> bool:
        """Whether a function gets `flags` whole, as in `is_enable_qlora(flags)`."""
        return _passes_flags(self._tree, local_names(self.imports))

    @property
    def given(self) -> dict[str, object]:
        """The build-time flags that such a function must see, ahead of those from `flags_from`."""
        return dict(json.loads(self.given_json))

    def fold(
        self,
        flags: Mapping[str, object],
        assumptions: Assumptions | None = None,
        *,
        has_all_flags: bool = False,
    ) -> bool | Condition:
        """Return the answer if `flags` and `assumptions` decide it, or else what is left to ask at run time.

        Only pure built-ins are called here, so another call is left unless it is assumed. `has_all_flags`
        says that nothing supplies flags at run time, so that `getattr` gives its default for the others.
        """
        flags = {**flags, **self.given}
        imported = local_names(self.imports)
        rest = fold(self._tree, flags, imported, assumptions, has_all_flags=has_all_flags)
        if isinstance(rest, Known):
            return bool(rest.value)
        left = _condition(rest, imported, flags)
        if left.text == self.text:
            return dataclasses.replace(left, spelling=self.spelling)
        return left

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
    condition = _condition(joined(ast.And(), parts), imported, {})
    return dataclasses.replace(condition, spelling=_one_line(texts, parts, imported))


def _one_line(texts: list[str], parts: list[ast.expr], imported: Mapping[str, str]) -> str:
    """Return the user's text as one expression, or nothing if a comment or a string needs its line ends."""
    lines = [" ".join(line.strip() for line in text.strip().splitlines()) for text in texts]
    for number, line in enumerate(lines):
        # Brackets are added only where `and` would take a part of it.
        tree = expression_tree(line)
        is_loose = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.Or) and len(lines) > 1
        if (is_loose and tree.col_offset == 0) or isinstance(tree, ast.Tuple):
            lines[number] = f"({line})"
    spelling = " and ".join(lines)
    try:
        expression_tree(f"({spelling})")
        again = conjuncts(parse_expression(spelling, imported))
    except (SyntaxError, InputError):
        return ""
    flat = [inner for part in again for inner in conjuncts(part)]
    expected = [inner for part in parts for inner in conjuncts(part)]
    if list(map(ast.dump, flat)) != list(map(ast.dump, expected)):
        return ""
    return spelling


def _condition(tree: ast.expr, imported: Mapping[str, str], flags: Mapping[str, object]) -> Condition:
    used = {imported[node.id] for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id != FLAGS}
    given = {}
    if _passes_flags(tree, imported):
        given = dict(sorted(flags.items()))
    return Condition(ast.unparse(tree), tuple(sorted(used)), json.dumps(given))


def _flag_reads(tree: ast.expr) -> list[ast.Attribute]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and is_flags(node.value)]


def _flag_lookups(tree: ast.expr, imported: Mapping[str, str]) -> list[str]:
    return [name for node in ast.walk(tree) if (name := looked_up_flag(node, imported))]


def _passes_flags(tree: ast.expr, imported: Mapping[str, str]) -> bool:
    mentions = [node for node in ast.walk(tree) if is_flags(node)]
    return len(mentions) > len(_flag_reads(tree)) + len(_flag_lookups(tree, imported))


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
