"""Work out each block's options from two measured steps: one with no checkpointing, and one with full."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ...formats.ops import BlockChoices
from .frontier import SaveList, frontier, thinned
from .meter import BlockMeter
from .planner import Option, Planner, SavedCall
from .steps import BlockCall
from .timeline import Phase, StepMemory

_MOST_OPTIONS = 32


class BlockOptions:
    """The planner for a model's blocks. Those in `unsteady` cannot save single calls."""

    def __init__(
        self,
        calls: Sequence[BlockCall],
        meter: BlockMeter,
        none: StepMemory,
        full: StepMemory,
        unsteady: Collection[str],
    ) -> None:
        self._calls, self._meter, self._none, self._full = calls, meter, none, full
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for number, call in enumerate(calls):
            self._numbers[call.path].append(number)
        self._flops = {path: self._flops_by_call(path) for path in self._numbers}
        self._blocks = [self._options(path, is_steady=path not in unsteady) for path in self._numbers]
        self._floor = max(full.peak_in(Phase("start")), full.peak_in(Phase("update")))
        self.planner = Planner(self._blocks, self._floor)

    def correct(self, plan: Sequence[Option], measured: StepMemory) -> None:
        """Learn from a plan that has been run. Under a selective policy, torch may take other paths."""
        kept = 0
        blocks = []
        for indices, options, chosen in zip(self._numbers.values(), self._blocks, plan, strict=True):
            error = max(_height(measured, index) for index in indices) - kept - chosen.height
            alike = [option for option in options if option is chosen or (option.saved and chosen.saved)]
            blocks.append(
                [
                    replace(option, height=option.height + error) if option in alike else option
                    for option in options
                ]
            )
            kept += chosen.kept
        self._blocks = blocks
        self.planner = Planner(blocks, self._floor)

    def choices(self, plan: Sequence[Option]) -> BlockChoices:
        """Spell a plan as it is stored and written."""
        choices: BlockChoices = {}
        for path, option in zip(self._numbers, plan, strict=True):
            if option.saved is not None:
                numbers = defaultdict(list)
                for name, number in sorted(option.saved):
                    numbers[name].append(number)
                choices[path] = dict(numbers)
        return choices

    def flops_of(self, plan: Sequence[Option]) -> int:
        """Predict what a plan recomputes."""
        return sum(
            flops.total() - sum(flops[call] for call in option.saved)
            for flops, option in zip(self._flops.values(), plan, strict=True)
            if option.saved is not None
        )

    def _flops_by_call(self, path: str) -> Counter[SavedCall]:
        flops: Counter[SavedCall] = Counter()
        for index in self._numbers[path]:
            for number, step in self._calls[index].repeated_steps():
                flops[step.name, number] += step.flops
        return flops

    def _options(self, path: str, *, is_steady: bool) -> list[Option]:
        """A block that is called several times is run the same way each time."""
        indices = self._numbers[path]
        kept = height = 0
        for index in indices:
            before = self._kept_before(index)
            height = max(height, kept + _height(self._none, index) - before)
            kept += self._kept_before(index + 1) - before
        options = [Option(None, kept, height, 0)]
        candidates, cost = self._candidates(path)
        for choice in thinned(frontier(candidates if is_steady else [], 8 * _MOST_OPTIONS), _MOST_OPTIONS):
            height = 0
            for done, index in enumerate(indices):
                each = choice.bytes // len(indices)
                forward = max(self._full.peak_in(Phase(name, index)) for name in ("forward", "after")) + each
                # By then a saved output has taken the place of a recomputed one.
                backward = self._full.peak_in(Phase("backward", index))
                height = max(height, done * each + max(forward, backward))
            options.append(Option(choice.saved, choice.bytes, height, cost - choice.flops))
        return options

    def _kept_before(self, index: int) -> int:
        """Give what the calls before this one keep without checkpointing, beyond what they do with it."""
        phases = [Phase("forward", index), Phase("backward", index - 1), Phase("after", index - 1)]
        phase = next(phase for phase in phases if phase in self._none.phases and phase in self._full.phases)
        return self._none.phases[phase].levels[0] - self._full.phases[phase].levels[0]

    def _candidates(self, path: str) -> tuple[list[SaveList[SavedCall]], int]:
        """List the calls that can be saved, and give the cost of recomputing the whole block."""
        sizes: Counter[SavedCall] = Counter()
        costs: Counter[SavedCall] = Counter()
        unsafe = set()
        for index in self._numbers[path]:
            steps = list(self._calls[index].repeated_steps())
            last_draw = max((place for place, (_, step) in enumerate(steps) if step.draws), default=0)
            for place, (number, step) in enumerate(steps):
                call = step.name, number
                size = sum(self._meter.allocated.get(storage, 0) for storage in step.writes)
                sizes[call] += size
                costs[call] += step.flops
                if self._meter.uncounted.get(step.name) is False:
                    # It has no formula. It does at least write its result.
                    costs[call] += max(size, 1)
                # Without its draws, the later ones would get other numbers.
                if step.mutates or step.is_overwritten(self._meter) or (step.draws and place < last_draw):
                    unsafe.add(call)
        worthwhile = [call for call, cost in costs.items() if cost and call not in unsafe]
        return [SaveList(sizes[call], costs[call], (call,)) for call in worthwhile], costs.total()


def _height(memory: StepMemory, call: int) -> int:
    return max(memory.peak_in(Phase(name, call)) for name in ("forward", "after", "backward"))
