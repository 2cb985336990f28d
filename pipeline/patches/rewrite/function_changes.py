"""How a copy of a function differs from it. It stands apart from `function_copy`, which imports libcst."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class FunctionChanges:
    """What to change in a copy of a function."""

    name: str
    decorator: str | None = None
    prologue: list[str] = field(default_factory=list)
    """Statements that go first in the body, after the docstring."""
    quote_annotations: bool = False
    """Whether the annotations of its own signature become strings."""
    in_defaults: dict[str, str] = field(default_factory=dict)
    """Names to replace in its defaults, each with the expression to write instead."""
    in_annotations: dict[str, str] = field(default_factory=dict)
    """The same for the annotations of its own signature."""
    in_body: dict[str, str] = field(default_factory=dict)
    """The same for its body, which must bind none of these names."""
