"""The part of Python that a condition may use. Text is parsed and checked here, and never run."""

from __future__ import annotations

import ast
import keyword
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import NoReturn

from ...errors import InputError, Problem, suggest
from ...pysource.bindings import dotted

FLAGS = "flags"
MAX_LENGTH = 2000
MAX_DEPTH = 40
FLAG_SPELLINGS = (FLAGS, "args")

_YAML_WORDS = {"true": True, "false": False, "null": None}
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod)
_ALLOWED = "Use flags.NAME, literals, comparisons, arithmetic, and, or, not, and calls of imported functions."


def is_dotted_name(text: str) -> bool:
    """Return whether text is a name such as `package.module.function`."""
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in text.split("."))


def is_flags(node: ast.AST) -> bool:
    """Return whether a node is the name `flags`."""
    return isinstance(node, ast.Name) and node.id == FLAGS


def looked_up_flag(node: ast.AST, imported: Mapping[str, str]) -> str | None:
    """Return the name in `getattr(flags, "name", ...)` or `hasattr(flags, "name")`."""
    match node:
        case ast.Call(ast.Name(function), [ast.Name("flags"), ast.Constant(str(name)), *_]):
            if imported.get(function) in ("builtins.getattr", "builtins.hasattr"):
                return name
    return None


def expression_tree(text: str) -> ast.expr:
    """Parse text that is known to be an expression."""
    return ast.parse(text, mode="eval").body


def conjuncts(tree: ast.expr) -> list[ast.expr]:
    """Return the operands of an `and`, or else the expression alone."""
    if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
        return tree.values
    return [tree]


def truth_tested(node: ast.expr, *, is_tested: bool = True) -> Iterator[ast.expr]:
    """Yield the parts of which only the truth is asked, even behind a part that already decides."""
    if is_tested:
        yield node
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    is_conversion = isinstance(node, ast.Call) and dotted(node.func) == ("bool",)
    tests_operands = is_negation or is_conversion or (is_tested and isinstance(node, ast.BoolOp))
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            yield from truth_tested(child, is_tested=tests_operands)


def local_names(imports: Iterable[str]) -> dict[str, str]:
    """Return each dotted name by its last part, which is how a condition spells it."""
    names: dict[str, str] = {}
    for imported in imports:
        name = imported.rpartition(".")[2]
        if "." not in imported or not is_dotted_name(imported):
            raise InputError(f"the import '{imported}' is not a dotted name such as package.module.function")
        if name in FLAG_SPELLINGS:
            raise InputError(f"the import '{imported}' would hide the flags")
        if names.setdefault(name, imported) != imported:
            raise InputError(f"the imports '{names[name]}' and '{imported}' have the same name")
    return names


def parse_expression(text: str, imported: Mapping[str, str]) -> ast.expr:
    """Return the checked tree of `text`, with `args` spelt `flags`. Raises `InputError`."""
    text = text.strip()
    if not text:
        raise InputError(Problem("the condition is empty", fix="Leave it out for a patch that always holds."))
    if len(text) > MAX_LENGTH:
        raise InputError(f"the condition is longer than the limit of {MAX_LENGTH:,} characters")
    return _ConditionChecker(text, imported).check(_parse(text), 0)


def _parse(text: str) -> ast.expr:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # The brackets let a condition span lines. They would also let `a) or (b` pass, so it must
            # parse without them too.
            expression_tree(" ".join(line.strip() for line in text.splitlines()))
            return expression_tree(f"({text}\n)")
    except (SyntaxError, ValueError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise InputError(Problem(f"the condition {text!r} is not valid: {reason}", fix=_ALLOWED)) from None
    except (RecursionError, MemoryError):
        raise InputError(f"the condition is nested deeper than the limit of {MAX_DEPTH} levels") from None


class _ConditionChecker:
    """Copies a tree, and refuses every node that a condition may not use."""

    def __init__(self, text: str, imported: Mapping[str, str]) -> None:
        self.text = text
        self.imported = imported

    def _refuse(self, reason: str, fix: str = _ALLOWED) -> NoReturn:
        raise InputError(Problem(f"the condition {self.text!r} {reason}", fix=fix))

    def check(self, node: ast.expr, depth: int) -> ast.expr:
        if depth > MAX_DEPTH:
            raise InputError(f"the condition is nested deeper than the limit of {MAX_DEPTH} levels")

        def inner(child: ast.expr) -> ast.expr:
            return self.check(child, depth + 1)

        match node:
            case ast.Constant(value=None | str() | int() | float() as value):
                return ast.Constant(value)
            case ast.Name(id=name):
                return self._name(name)
            case ast.Attribute(value=ast.Name() | ast.Attribute() as base, attr=name) if not name.startswith(
                "__"
            ):
                return ast.Attribute(inner(base), name, ast.Load())
            case ast.BoolOp(op=connective, values=values):
                return ast.BoolOp(connective, [inner(value) for value in values])
            case ast.UnaryOp(op=ast.Not() | ast.USub() as sign, operand=operand):
                return ast.UnaryOp(sign, inner(operand))
            case ast.BinOp(left=left, op=operator, right=right) if isinstance(operator, _ARITHMETIC):
                return ast.BinOp(inner(left), operator, inner(right))
            case ast.Compare(left=left, ops=tests, comparators=others):
                return self._compare(ast.Compare(inner(left), tests, [inner(other) for other in others]))
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                return type(node)([inner(item) for item in items])
            case ast.Subscript(value=base, slice=index) if len(dotted(base)) > 1:
                return ast.Subscript(inner(base), inner(index), ast.Load())
            case ast.Call(func=function, args=arguments, keywords=keywords):
                self._check_keywords(keywords)
                named = [ast.keyword(argument.arg, inner(argument.value)) for argument in keywords]
                return ast.Call(self._function(function), [inner(value) for value in arguments], named)
        self._refuse(f"may not use '{self._spelling(node)}'")

    def _spelling(self, node: ast.expr) -> str:
        return ast.get_source_segment(f"({self.text}\n)", node) or type(node).__name__

    def _name(self, name: str) -> ast.expr:
        if name in FLAG_SPELLINGS:
            return ast.Name(FLAGS, ast.Load())
        if name in self.imported:
            return ast.Name(name, ast.Load())
        if name in _YAML_WORDS:
            return ast.Constant(_YAML_WORDS[name])
        fix = f"Write flags.{name} for a flag, or quote it as text."
        self._refuse(f"uses the unknown name '{name}'", suggest(name, [FLAGS, *self.imported], most=0) or fix)

    def _function(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name) and node.id in self.imported:
            return ast.Name(node.id, ast.Load())
        name = self._spelling(node)
        fix = (
            "List a function's dotted name under `imports` (`condition_import` in JSON), and call it by name."
        )
        reason = f"calls '{name}', which the manifest does not import for it"
        self._refuse(reason, suggest(name, self.imported, most=0) or fix)

    def _check_keywords(self, keywords: list[ast.keyword]) -> None:
        names = [argument.arg for argument in keywords]
        if len(set(names)) < len(names) or any(name is None or name.startswith("__") for name in names):
            self._refuse("must pass each keyword argument once, by a plain name")

    def _compare(self, node: ast.Compare) -> ast.Compare:
        # The identity of any other value differs between a flag given at build time and one read later.
        for test, other in zip(node.ops, node.comparators, strict=True):
            singleton = isinstance(other, ast.Constant) and isinstance(other.value, bool | None)
            if isinstance(test, ast.Is | ast.IsNot) and not singleton:
                self._refuse("uses 'is' with something other than None, True or False", "Use == or !=.")
        return node
