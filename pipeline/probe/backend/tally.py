"""Sum up what the device was asked for."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ...formats.backend import Decomposition, MissingKernel
from ...formats.stack import StackFrame


@dataclass
class KernelTally:
    """The calls of one missing kernel. Places and patches are kept in the order met."""

    schema: str
    functional: str | None
    calls: Counter[str] = field(default_factory=Counter)
    """By mode."""
    dtypes: set[str] = field(default_factory=set)
    through: set[str] = field(default_factory=set)
    places: dict[StackFrame, None] = field(default_factory=dict)
    patches: dict[str, None] = field(default_factory=dict)
    decompositions: dict[frozenset[str], Decomposition | None] = field(default_factory=dict)
    """For each mix of dtypes, the way out that was tried with it."""

    def merge(self, other: KernelTally) -> None:
        """Take in the calls of another rank."""
        self.calls += other.calls
        self.dtypes |= other.dtypes
        self.through |= other.through
        self.places |= other.places
        self.patches |= other.patches
        self.decompositions |= other.decompositions

    def as_missing(self, name: str) -> MissingKernel:
        """Make the entry of `backend.json`."""
        working = [tried for tried in self.decompositions.values() if tried is not None]
        decomposition = None
        if working and len(working) == len(self.decompositions):
            parts = sorted({part for tried in working for part in tried.parts})
            decomposition = Decomposition(function=working[0].function, parts=parts)
        return MissingKernel(
            name=name,
            schema=self.schema,
            modes=sorted(self.calls),
            calls=self.calls.total(),
            dtypes=sorted(self.dtypes),
            through=sorted(self.through),
            places=list(self.places),
            patches=list(self.patches),
            decomposition=decomposition,
            functional=self.functional,
        )


@dataclass
class DeviceLog:
    """What one process has shown."""

    modes: set[str] = field(default_factory=set)
    missing: dict[str, KernelTally] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    without_derivative: set[str] = field(default_factory=set)
    """The composites that the back end has, that are trained through, and that torch cannot differentiate."""
    unknown_values: dict[str, None] = field(default_factory=dict)
    """The lines that read a value which a fake model does not have."""
    on_cpu: dict[str, None] = field(default_factory=dict)
    """The model's lines that mix the device's tensors with the CPU's."""
    matched: dict[str, list[str]] = field(default_factory=dict)
    not_run: list[str] = field(default_factory=list)

    def merge(self, other: DeviceLog) -> None:
        """Take in another rank's."""
        self.modes |= other.modes
        for name, tally in other.missing.items():
            if name in self.missing:
                self.missing[name].merge(tally)
            else:
                self.missing[name] = tally
        self.used |= other.used
        self.without_derivative |= other.without_derivative
        self.unknown_values |= other.unknown_values
        self.on_cpu |= other.on_cpu
        self.matched |= other.matched
        self.not_run = [name for name in self.not_run if name in other.not_run]
