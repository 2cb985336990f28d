"""Carry upstream's change into a copy: merge the locked original, today's and the patch."""

from __future__ import annotations

import ast
import contextlib
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ... import files
from ...errors import KilnError, Problem
from ...pysource.bindings import Function
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError, parse_quietly
from ..edits.derivation import is_edited_copy
from ..patch import Patch
from ..rewrite.layout import first_line
from .changes import Drift

_LABELS = ("the patch", "locked", "upstream now")


@dataclass(frozen=True)
class CopyMerge:
    """A patch's code with upstream's change in it."""

    patch: Patch
    text: str
    conflicts: int


def merge_copy(patch: Patch, drift: Drift, index: SourceIndex) -> CopyMerge | None:
    """Merge one replacement of a target that has drifted, or give `None` if it is no copy."""
    if patch.kind != "replace" or drift.old is None or drift.new is None or not drift.code_changed:
        return None
    try:
        code = index.through_aliases(index.resolve(patch.patch))
        if not isinstance(code.node, Function | ast.ClassDef):
            return None
        lines = code.source.lines[first_line(code.source.lines, code.node) - 1 : code.node.end_lineno]
        texts = [_dedented(side, code.node.name) for side in (lines, drift.old.source, drift.new.source)]
        trees = [parse_quietly(text).body[-1] for text in texts]
    except (SourceError, SyntaxError):
        return None
    if not isinstance(trees[1], Function | ast.ClassDef) or not is_edited_copy(trees[1], code.node):
        return None
    text, conflicts = three_way(texts)
    if conflicts:
        # A copy is often laid out anew, and then every line collides. This loses its comments.
        with contextlib.suppress(SyntaxError):
            plain, left = three_way([_plain(trees[0]), *(_plain(tree, like=trees[0]) for tree in trees[1:])])
            if not left:
                parse_quietly(plain)
                return CopyMerge(patch, plain, 0)
    return CopyMerge(patch, text, conflicts)


def _plain(tree: ast.stmt, like: ast.stmt | None = None) -> str:
    """Spell a definition in one way, with the docstring of another: copies often drop theirs."""
    if isinstance(tree, Function | ast.ClassDef) and isinstance(like, Function | ast.ClassDef):
        ours, theirs = (int(ast.get_docstring(one) is not None) for one in (tree, like))
        tree.body[:ours] = like.body[:theirs]
    return f"{ast.unparse(tree)}\n"


def three_way(texts: list[str]) -> tuple[str, int]:
    """Merge ours, the base and theirs with git, and count the conflicts."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(3)]
        for path, text in zip(paths, texts, strict=True):
            files.write_text(path, text)
        labels = [word for label in _LABELS for word in ("-L", label)]
        try:
            done = subprocess.run(
                ["git", "merge-file", "-p", "--diff3", *labels, *paths], capture_output=True
            )
        except FileNotFoundError:
            raise KilnError(
                Problem("copies are not merged with upstream's changes: git is not installed")
            ) from None
    if not 0 <= done.returncode < 128:
        raise KilnError(Problem(f"git merge-file failed: {done.stderr.decode(errors='replace').strip()}"))
    return done.stdout.decode(), done.returncode


def _dedented(lines: list[str], name: str) -> str:
    """Give a definition at the margin, under the patch's own name."""
    stripped = [line.rstrip() for line in lines]
    indent = stripped[0].removesuffix(stripped[0].lstrip())
    text = "".join(f"{line.removeprefix(indent)}\n" for line in stripped)
    return re.sub(r"(?m)^((?:async +)?def|class) +\w+", rf"\1 {name}", text, count=1)
