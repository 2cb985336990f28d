"""What PyTorch's own generator stores for a call, losses included.

Its reading is never written. It only tells whether an entry that the generator made is still current.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Mapping

from .entries import Content
from .hints import HintReader, Site
from .source import Source, template

_HINT_MODULE = "graph_break_hints"


def upstream_content(arguments: Mapping[str, ast.expr], site: Site, reader: HintReader) -> Content:
    context, explanation, hints = (
        _stored(arguments[name], site.source) if name in arguments else ""
        for name in ("context", "explanation", "hints")
    )
    # Each double-quoted span is a hint, so a sentence written over two lines becomes two.
    found = re.findall(r'"([^"]*)"', hints)
    if f"*{_HINT_MODULE}." in hints:
        lists = reader.shared_lists(_HINT_MODULE, site)
        found += next((lists[name] for name in lists if f"*{_HINT_MODULE}.{name}" in hints), [])
    return Content(context, explanation, tuple(found))


def _stored(node: ast.expr, source: Source) -> str:
    if isinstance(node, ast.Constant | ast.JoinedStr):
        return template(node) or ""
    text = re.sub(r"""["'] f["']""", " ", re.sub(r"""^f["']""", '"', source.segment(node)))
    if "\n" not in text and len(text) > 1 and {text[0], text[-1]} <= {'"', "'"}:
        text = text[1:-1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        # This is the step that garbles text beyond ASCII.
        text = " ".join(text.splitlines()).encode().decode("unicode_escape", "replace")
    return text.replace('" "', " ")
