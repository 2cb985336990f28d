"""What PyTorch's own generator stores for a call, losses included.

Its reading is never written. It only tells whether an entry that the generator made is still current.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Mapping

from ..pysource.source import Source
from ..pysource.variables import SourceLine
from .entries import EntryContent
from .hints import HintReader
from .text import template

_HINT_MODULE = "graph_break_hints"


def upstream_content(arguments: Mapping[str, ast.expr], at: SourceLine, reader: HintReader) -> EntryContent:
    """Read a call's arguments as the generator does."""
    context = _stored(arguments.get("context"), at.source)
    explanation = _stored(arguments.get("explanation"), at.source)
    written_hints = _stored(arguments.get("hints"), at.source)
    # Each double-quoted span is a hint, so a sentence written over two lines becomes two.
    hints = re.findall(r'"([^"]*)"', written_hints)
    if f"*{_HINT_MODULE}." in written_hints:
        for name, shared in reader.shared_lists(_HINT_MODULE, at).items():
            if f"*{_HINT_MODULE}.{name}" in written_hints:
                # The generator expands only the first of the module's lists that the call names.
                hints += shared
                break
    return EntryContent(context, explanation, tuple(hints))


def _stored(node: ast.expr | None, source: Source) -> str:
    if node is None:
        return ""
    if isinstance(node, ast.Constant | ast.JoinedStr):
        return template(node) or ""
    text = re.sub(r"""^f["']""", '"', source.segment(node))
    text = re.sub(r"""["'] f["']""", " ", text)
    is_quoted = len(text) > 1 and text[0] in "\"'" and text[-1] in "\"'"
    if is_quoted and "\n" not in text:
        text = text[1:-1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        # This is the step that garbles text beyond ASCII.
        text = " ".join(text.splitlines()).encode().decode("unicode_escape", "replace")
    return text.replace('" "', " ")
