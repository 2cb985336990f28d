"""Sum up the calls of one operator."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ...formats.ops import ModeCalls, OperatorUse, Origin
from ..operators import find_operator, schema_text
from .calls import OperatorCall


@dataclass
class CallTally:
    """The calls of one operator. Modules and patches are kept in the order met."""

    calls: Counter[str] = field(default_factory=Counter)
    root_calls: Counter[str] = field(default_factory=Counter)
    dtypes: set[str] = field(default_factory=set)
    inside: set[str] = field(default_factory=set)
    modules: dict[str, None] = field(default_factory=dict)
    patches: dict[str, None] = field(default_factory=dict)
    schema: str = ""
    ranks: list[int] = field(default_factory=list)

    def add(self, call: OperatorCall, mode: str) -> None:
        """Count one call."""
        if not self.calls:
            self.schema = schema_text(find_operator(call.name))
        self.calls[mode] += 1
        if call.inside:
            self.inside.add(call.inside[0])
        else:
            self.root_calls[mode] += 1
        self.dtypes |= call.dtypes
        self.modules[call.caller.module] = None
        if call.caller.patch is not None:
            self.patches[call.caller.patch] = None

    def rename_mode(self, old: str, new: str) -> None:
        """Count the calls of one mode as another's."""
        for counts in (self.calls, self.root_calls):
            if old in counts:
                counts[new] += counts.pop(old)

    def merge(self, other: CallTally, rank: int | None) -> None:
        """Take in the calls of one process of a command."""
        self.calls += other.calls
        self.root_calls += other.root_calls
        self.dtypes |= other.dtypes
        self.inside |= other.inside
        self.modules |= other.modules
        self.patches |= other.patches
        self.schema = self.schema or other.schema
        if rank is not None and rank not in self.ranks:
            self.ranks.append(rank)

    def as_use(self, name: str) -> OperatorUse:
        """Make the entry of `ops.json`."""
        modes = sorted(self.calls)
        origins = [Origin(kind="patch", name=patch) for patch in self.patches]
        origins += [Origin(kind="module", name=module) for module in self.modules]
        return OperatorUse(
            name=name,
            root=self.root_calls.total() > 0,
            modes=modes,
            origins=origins,
            dtypes=sorted(self.dtypes),
            count=self.calls.total(),
            schema=self.schema,
            kind="higher_order" if name.startswith("higher_order::") else "dispatcher",
            calls={mode: ModeCalls(count=self.calls[mode], as_root=self.root_calls[mode]) for mode in modes},
            inside=sorted(self.inside),
            ranks=self.ranks or None,
        )
