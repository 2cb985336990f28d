"""One record of a manifest."""

from __future__ import annotations

import ast
import contextlib
import textwrap
from dataclasses import dataclass
from typing import Literal

from ..errors import Problem
from ..pysource.bindings import dotted
from ..pysource.source import parse_quietly
from .conditions.condition import Condition
from .kinds import KINDS, KindName, PatchKind

Imported = Literal["patch", "original"]
"""What a target's name means in a patch's module that imports it unchanged."""


@dataclass(frozen=True)
class Edit:
    """An expression or some statements, and what takes their place."""

    old: str
    new: str

    @property
    def is_of_parameters(self) -> bool:
        """Whether it changes some of a function's parameters, which are written `def(a, b=1)`."""
        return self.old.lstrip().startswith("def(")


@dataclass(frozen=True, kw_only=True)
class Patch:
    """A monkey patch as a manifest declares it: what it changes, with what, and when."""

    target: str
    """The dotted name of what is patched. For an entry of a table, its subscripts follow, as written."""
    patch: str
    """The dotted name of the replacement, or of the wrapper factory. For an edit, its `edit_name`."""
    kind: KindName = "replace"
    when: Condition | None = None
    force: bool = False
    create: Literal["no", "yes", "warn"] = "no"
    """What a missing name means: an error, a new name, or a new name with a warning (MindSpeed's JSON)."""
    why: str = ""
    manifest: str = ""
    """The manifest's label, never an absolute path."""
    line: int | None = None
    local: bool = False
    """Whether only the name in the module that `target` spells is patched, and not its definition."""
    imported: Imported | None = None
    """`None` leaves it to the rule."""
    retires: tuple[str, ...] = ()
    """The modules in which every assignment or registration on the target is retired, whatever it gives."""
    edits: tuple[Edit, ...] = ()
    imports: tuple[str, ...] = ()
    """Of an edit: the dotted names that its new code may use by their last part."""

    @property
    def target_name(self) -> str:
        """The target without its subscripts."""
        return split_target(self.target)[0]

    @property
    def target_keys(self) -> tuple[object, ...]:
        """The values of the target's subscripts, outermost first. Empty unless it is a table entry."""
        return split_target(self.target)[1]

    @property
    def traits(self) -> PatchKind:
        """What holds for every patch of its kind."""
        return KINDS[self.kind]

    @property
    def place(self) -> str:
        """Where it is declared, as `manifest:line`. Empty for a patch that a program has made."""
        return ":".join(str(part) for part in (self.manifest, self.line) if part)

    @property
    def label(self) -> str:
        """The name of its code, with its place if it has one: `port.fused (patches.yaml:2)`."""
        if not self.place:
            return self.patch
        return f"{self.patch} ({self.place})"

    def problem(self, message: str, fix: str | None = None) -> Problem:
        """Return a message about this patch, at its line of the manifest."""
        return Problem(f"{self.target}: {message}", self.manifest or None, self.line, fix)


def edit_name(target: str) -> str:
    """Name the patch that edits a target. It has no code of its own to be named by."""
    return f"the edit of {'.'.join(target.split('.')[-2:])}"


def fragment_tree(text: str) -> ast.Module:
    """Parse an edit's `old` or `new`. An expression may span lines. Raises `SyntaxError`."""
    text = textwrap.dedent(text).strip()
    if text.startswith("def("):
        text = f"def _{text.removeprefix('def')}: ..."
    try:
        return parse_quietly(text)
    except SyntaxError:
        with contextlib.suppress(SyntaxError):
            return parse_quietly(f"({text}\n)")
        raise


def parameters_of(function: ast.stmt) -> list[str]:
    """Spell each parameter of a `def` without its annotation. `*` and `/` count as parameters."""
    assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    pairs = zip([*positional, *args.kwonlyargs], defaults, strict=True)
    spelt = [f"{arg.arg}={ast.unparse(default)}" if default else arg.arg for arg, default in pairs]
    if args.vararg or args.kwonlyargs:
        spelt.insert(len(positional), f"*{args.vararg.arg if args.vararg else ''}")
    if args.posonlyargs:
        spelt.insert(len(args.posonlyargs), "/")
    return [*spelt, *([f"**{args.kwarg.arg}"] if args.kwarg else [])]


def split_target(target: str) -> tuple[str, tuple[object, ...]]:
    """Split `lib.TABLE['silu']` into its dotted name and its keys.

    Raises `ValueError` unless each subscript is a literal that can be a key.
    """
    if "[" not in target:
        return target, ()
    keys: tuple[object, ...] = ()
    try:
        (statement,) = parse_quietly(target).body
        node = statement.value if isinstance(statement, ast.Expr) else None
        while isinstance(node, ast.Subscript):
            keys = (ast.literal_eval(node.slice), *keys)
            node = node.value
        hash(keys)
    except (SyntaxError, TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if not keys or not dotted(node):
        raise ValueError("it is no subscript of a dotted name")
    return ".".join(dotted(node)), keys
