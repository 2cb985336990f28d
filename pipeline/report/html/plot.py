"""Plots, as inline SVG: memory against recompute, and curves of steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from ...wording import byte_size
from ..phrases import flops
from .markup import Content, tag

_WIDTH, _HEIGHT = 560, 330
_LEFT, _RIGHT, _TOP, _BOTTOM = 100, 530, 28, 280
_LINE_HEIGHT, _LETTER_WIDTH = 16, 7.2
_MOST_RINGS = 200
# Shapes as well as colours tell the plans apart.
_SHAPES = {
    "none": "m-5.5 -5.5h11v11h-11z",
    "full": "m0 -7l7 12.5h-14z",
    "list": "m-6.5 0a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0 -13 0",
    "own": "m0 7l7 -12.5h-14z",
    "proposal": "m0 -6l6 6l-6 6l-6 -6z",
}


class PlotPoint(NamedTuple):
    """The cost of one checkpointing plan."""

    bytes: int
    flops_recomputed: int
    label: str

    def describe(self) -> str:
        """Put it in words, for a tooltip."""
        return f"{self.label}: needs {byte_size(self.bytes)}, recomputes {flops(self.flops_recomputed)}"


class Scale(NamedTuple):
    """What an axis measures."""

    title: str
    spell: Callable[[float], str]


class _Axis:
    """From zero to a round number, in at most five steps."""

    def __init__(self, largest: float, start: int, end: int) -> None:
        largest = max(largest, 5)
        unit = 10 ** math.floor(math.log10(largest / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= largest)
        self.ticks: list[int] = [step * number for number in range(math.ceil(largest / step) + 1)]
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        return round(self._start + (self._end - self._start) * value / self.ticks[-1], 1)


def plot(
    plans: Mapping[str, PlotPoint], frontier: Sequence[PlotPoint], budget: int | None, across: str
) -> Markup:
    """Draw the measured plans, the predicted frontier and the budget."""
    points = [*plans.values(), *frontier]
    widest = max((point.bytes for point in points), default=0)
    # A budget far above every plan would squeeze them all into a corner.
    if budget is not None and budget > 2 * widest:
        budget = None
    x = _Axis(max(widest, budget or 0), _LEFT, _RIGHT)
    y = _Axis(max((point.flops_recomputed for point in points), default=0), _BOTTOM, _TOP)
    marks = [
        marker(name, x(point.bytes), y(point.flops_recomputed), tag("title", point.describe()))
        for name, point in plans.items()
    ]
    return tag(
        "svg.plot",
        _grid(x, y, Scale(across, byte_size), Scale("recomputed", flops)),
        _budget(x, budget),
        _frontier(frontier, x, y),
        marks,
        _labels(list(plans.values()), x, y),
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
        aria_label=f"Recompute against {across}. " + "; ".join(point.describe() for point in plans.values()),
    )


def curves(lines: Mapping[str, Sequence[tuple[int, int]]], across: Scale, up: Scale) -> Markup:
    """Draw values that hold until the next point. Each line has the colour of the plan that names it."""
    points = [point for line in lines.values() for point in line]
    x = _Axis(max(left for left, _ in points), _LEFT, _RIGHT)
    y = _Axis(max(height for _, height in points), _BOTTOM, _TOP)
    paths = []
    for name, (first, *others) in lines.items():
        steps = "".join(f"H{x(left)}V{y(height)}" for left, height in others)
        paths.append(
            tag(f"path.curve.{name if name in _SHAPES else 'none'}", d=f"M{x(first[0])} {y(first[1])}{steps}")
        )
    label = f"{up.title} against {across.title}"
    box = f"0 0 {_WIDTH} {_HEIGHT}"
    return tag("svg.plot", _grid(x, y, across, up), paths, viewBox=box, role="img", aria_label=label)


def marker(plan: str, x: float, y: float, title: Content = None) -> Markup:
    """Draw a plan's mark."""
    kind = plan if plan in _SHAPES else "none"
    return tag(f"path.mark.{kind}", title, d=f"M{x} {y}{_SHAPES[kind]}")


def _grid(x: _Axis, y: _Axis, across: Scale, up: Scale) -> Iterator[Content]:
    lines = [f"M{_LEFT} {y(tick)}H{_RIGHT}" for tick in y.ticks]
    lines += [f"M{x(tick)} {_TOP}V{_BOTTOM}" for tick in x.ticks]
    yield tag("path.grid", d="".join(lines))
    yield [tag("text.middle", _tick(tick, across.spell), x=x(tick), y=_BOTTOM + 21) for tick in x.ticks]
    yield [tag("text.end", _tick(tick, up.spell), x=_LEFT - 11, y=y(tick) + 4) for tick in y.ticks]
    yield tag("text.middle", across.title, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6)
    yield tag("text.middle", up.title, transform=f"translate(13 {(_TOP + _BOTTOM) / 2}) rotate(-90)")


def _tick(value: float, spell: Callable[[float], str]) -> str:
    return spell(value).replace(".0 ", " ") if value else "0"


def _budget(x: _Axis, budget: int | None) -> Content:
    if budget is None:
        return None
    at = x(budget)
    label = tag("text.middle", f"budget {byte_size(budget)}", x=min(at, _RIGHT - 25), y=_TOP - 14)
    return tag("path.budget", d=f"M{at} {_TOP - 9}V{_BOTTOM}"), label


def _frontier(frontier: Sequence[PlotPoint], x: _Axis, y: _Axis) -> Content:
    if not frontier:
        return None
    places = [(x(point.bytes), y(point.flops_recomputed), point) for point in sorted(frontier)]
    steps = "".join(f"H{left}V{top}" for left, top, _ in places[1:])
    rings = [
        tag("circle.ring", tag("title", point.describe()), cx=left, cy=top, r=4)
        for left, top, point in places[:: math.ceil(len(places) / _MOST_RINGS)]
    ]
    return tag("path.frontier", d=f"M{places[0][0]} {places[0][1]}{steps}"), rings


def _labels(points: Sequence[PlotPoint], x: _Axis, y: _Axis) -> Iterator[Markup]:
    """Beside each mark, and moved towards the middle until it covers no earlier label."""
    taken: list[tuple[float, float, float]] = []
    for point in points:
        at, top = x(point.bytes), y(point.flops_recomputed) - 9
        width = _LETTER_WIDTH * len(point.label)
        flipped = at + 10 + width > _WIDTH
        left = at + 10
        if flipped:
            left -= width
        step = _LINE_HEIGHT if top < (_TOP + _BOTTOM) / 2 else -_LINE_HEIGHT
        while any(left < end and start < left + width and abs(top - line) < 14 for start, end, line in taken):
            top += step
        taken.append((left, left + width, top))
        yield tag("text.name.end" if flipped else "text.name", point.label, x=f"{at + 10:g}", y=f"{top:g}")
