"""Where a walk stands: in which namespace, and under which condition."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field, replace

from . import guards
from .guards import Guard
from .values import Formula, FunctionValue, Namespace, Value

_LONGEST_QUOTE = 60


@dataclass(frozen=True)
class EarlyExit:
    """A `return`, `break` or `continue`: what follows it runs only where its guard does not hold."""

    kind: type[ast.stmt]
    guard: Guard
    value: Value


@dataclass(frozen=True)
class WalkFrame:
    """A module's top level or one call of a function, at one point of its walk."""

    namespace: Namespace
    guard: Guard = ()
    quiet: bool = False
    """Only names are wanted: nothing is recorded."""
    function: FunctionValue | None = None
    exits: list[EarlyExit] = field(default_factory=list)
    heeded: int = 0
    """How many of `exits` the guard already excludes."""

    @property
    def file(self) -> str:
        """The file that is being walked, as messages name it."""
        return self.namespace.module.label

    def under(self, test: ast.expr) -> WalkFrame | None:
        """Give the frame in which a test holds too; `None` if it cannot."""
        guard = guards.narrow(self.guard, test)
        if guard is None:
            return None
        return replace(self, guard=guard)

    def unless(self, guard: Guard) -> WalkFrame | None:
        """Give the frame in which a guard does not hold; `None` if it must."""
        return self.under(guards.negate(guards.as_test(guard)))

    def unreadable(self, node: ast.expr) -> ast.expr:
        """Make the test that stands for an expression which cannot be read, and says where that is."""
        text = ast.unparse(node)
        if len(text) > _LONGEST_QUOTE:
            text = f"{text[: _LONGEST_QUOTE - 3]}..."
        return guards.unreadable(f"`{text}` ({self.file}:{node.lineno})")

    def unknown(self, node: ast.expr) -> Formula:
        """Make the value of an expression that cannot be read."""
        return Formula(self.unreadable(node))
