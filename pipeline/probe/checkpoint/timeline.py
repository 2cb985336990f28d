"""Memory over a training step, from the allocations that were recorded during it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

Kind = Literal["parameters", "gradients", "optimizer", "activations", "temporaries"]


class Phase(NamedTuple):
    """A stretch of a step. That after the last block holds the loss and its backward pass."""

    name: Literal["start", "forward", "after", "backward", "update", "other"]
    call: int = 0
    """Which call of a block it belongs to."""


@dataclass
class Allocation:
    """Memory that the device's allocator gave out."""

    address: int
    bytes: int
    in_backward: bool
    kind: Kind = "temporaries"


class Release(NamedTuple):
    """The end of an allocation."""

    address: int


class Holding(NamedTuple):
    """What the memory at an address is for, at this moment."""

    address: int
    bytes: int
    kind: Kind


class Pause(NamedTuple):
    """The start or the end of allocations that are no part of the step."""

    is_start: bool


Event = Allocation | Release | Holding | Phase | Pause


@dataclass
class Stretch:
    """Memory during one phase."""

    levels: list[int]
    """In bytes: at its start, and after each event."""
    split: Counter[Kind] = field(default_factory=Counter)
    """At its highest."""

    @property
    def peak(self) -> int:
        """The most that is held."""
        return self.split.total()


@dataclass
class StepMemory:
    """Memory during each phase of a step, in order."""

    phases: dict[Phase, Stretch]

    @property
    def highest(self) -> Phase:
        """The phase in which most is held."""
        return max(self.phases, key=self.peak_in)

    @property
    def peak(self) -> int:
        """The most that is held."""
        return self.peak_in(self.highest)

    def peak_in(self, phase: Phase) -> int:
        """Give the most that is held in a phase, or nothing if the step does not have it."""
        return self.phases[phase].peak if phase in self.phases else 0

    def outline(self, points: int) -> list[int]:
        """Give the highest level in each of so many parts of the step. All phases count as equally long."""
        heights = [0] * points
        count = len(self.phases)
        for number, stretch in enumerate(self.phases.values()):
            length = len(stretch.levels)
            for index, level in enumerate(stretch.levels):
                first = points * (number * length + index) // (count * length)
                last = (points * (number * length + index + 1) - 1) // (count * length)
                for point in range(first, last + 1):
                    heights[point] = max(heights[point], level)
        return heights

    def within(self, real: StepMemory, replayed: StepMemory) -> StepMemory:
        """Add to each phase what a command's real step holds beyond a replay of its model's call."""
        phases = {}
        for phase, stretch in self.phases.items():
            phases[phase] = stretch
            if phase in real.phases and phase in replayed.phases:
                phases[phase] = _shifted(real.phases[phase], stretch, replayed.phases[phase])
        return StepMemory(phases)


def _shifted(real: Stretch, planned: Stretch, replayed: Stretch) -> Stretch:
    split = real.split.copy()
    split["activations"] += planned.split["activations"] - replayed.split["activations"]
    rest = real.peak + planned.peak - replayed.peak - split["parameters"] - split["optimizer"]
    for kind in ("gradients", "activations"):
        split[kind] = max(min(split[kind], rest), 0)
        rest -= split[kind]
    split["temporaries"] = rest
    offset = real.peak - replayed.peak
    return replace(planned, levels=[level + offset for level in planned.levels], split=split)


def step_memory(events: Iterable[Event]) -> StepMemory:
    """Add up the events. Of a phase that occurs several times, the highest is kept."""
    events = list(_outside_pauses(events))
    held = _classify(events)
    phases: dict[Phase, Stretch] = {}
    for phase, stretch in _stretches(events, held):
        if phase.name != "other" and (phase not in phases or stretch.peak >= phases[phase].peak):
            phases[phase] = stretch
    return StepMemory(phases)


def _outside_pauses(events: Iterable[Event]) -> Iterator[Event]:
    is_paused = False
    for event in events:
        if isinstance(event, Pause):
            is_paused = event.is_start
        elif not (is_paused and isinstance(event, Allocation)):
            yield event


def _classify(events: list[Event]) -> Counter[Kind]:
    """Give each allocation its kind, and add up what was there before the first event."""
    alive: dict[int, Allocation] = {}
    of_forward: dict[int, Allocation] = {}
    older: dict[int, Holding] = {}
    for event in events:
        if isinstance(event, Allocation):
            alive[event.address] = event
            if not event.in_backward:
                of_forward[event.address] = event
                continue
            while of_forward:
                of_forward.popitem()[1].kind = "activations"
        elif isinstance(event, Release):
            alive.pop(event.address, None)
            of_forward.pop(event.address, None)
        elif isinstance(event, Holding) and event.address in alive:
            alive[event.address].kind = event.kind
            of_forward.pop(event.address, None)
        elif isinstance(event, Holding):
            older.setdefault(event.address, event)
    held: Counter[Kind] = Counter()
    for holding in older.values():
        held[holding.kind] += holding.bytes
    return held


def _stretches(events: list[Event], held: Counter[Kind]) -> Iterator[tuple[Phase, Stretch]]:
    alive: dict[int, Allocation] = {}
    phase, stretch = Phase("other"), Stretch([held.total()], held.copy())
    for event in events:
        if isinstance(event, Phase):
            yield phase, stretch
            phase, stretch = event, Stretch([held.total()], held.copy())
        elif isinstance(event, Allocation):
            alive[event.address] = event
            held[event.kind] += event.bytes
            stretch.levels.append(held.total())
            if held.total() > stretch.peak:
                stretch.split = held.copy()
        elif isinstance(event, Release) and (freed := alive.pop(event.address, None)):
            held[freed.kind] -= freed.bytes
            stretch.levels.append(held.total())
    yield phase, stretch
