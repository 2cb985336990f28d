"""Find the user's line and the patch behind a call of a kernel, in the forward and the backward pass."""

from __future__ import annotations

import sys
from types import FrameType
from typing import NamedTuple

from ...formats.stack import StackFrame
from ..compiler.frames import CodePosition, user_frames
from ..profiler.patches import PatchFinder
from .dispatcher import next_node_number, running_node_number

_BACKWARD_ENTRY = "_engine_run_backward"


class CallSite(NamedTuple):
    """Where a kernel is called from."""

    place: StackFrame | None = None
    patch: str | None = None
    is_backends_own: bool = False
    """It is part of the backward pass that the back end brings for one of its operators."""


class SiteFinder:
    """Remembers the site of each autograd node, for the kernels of its backward step."""

    def __init__(self, patches: PatchFinder) -> None:
        self._patches = patches
        self._by_stack: dict[tuple[tuple[int, int], ...], CallSite] = {}
        self._codes: list[object] = []
        """So that no `id` is used again."""
        self._by_node: dict[int, CallSite] = {}

    def find(self, *, is_backends_own: bool = False) -> CallSite:
        """Give the site of the call that is under way. Its node, if it has just made one, gets that site."""
        frames = _frames_since_backward()
        key = tuple([(id(frame.f_code), frame.f_lasti) for frame in frames])
        site = self._by_stack.get(key)
        if site is None:
            site = self._by_stack[key] = self._describe(frames[::-1])
        node = running_node_number()
        if node is not None:
            of_node = self._by_node.get(node, CallSite())
            # Python that autograd calls, such as a `backward` of the user's, is the better place.
            site = CallSite(site.place or of_node.place, site.patch or of_node.patch, of_node.is_backends_own)
        self._by_node.setdefault(next_node_number() - 1, site._replace(is_backends_own=is_backends_own))
        return site

    def leave_to_backend(self, first_node: int) -> None:
        """Note that the back end has its own backward pass for the nodes from this one on."""
        for node in range(first_node, next_node_number()):
            self._by_node[node] = CallSite(is_backends_own=True)

    def _describe(self, frames: list[FrameType]) -> CallSite:
        self._codes += [frame.f_code for frame in frames]
        patch = None
        for frame in frames:
            # As in `ops.json`, a module that a patch calls answers for its own operators.
            patch = None if frame.f_code.co_name == "_call_impl" else self._patches.running_in(frame, patch)
        places = user_frames(CodePosition(f.f_code.co_filename, f.f_lineno, f.f_code.co_name) for f in frames)
        return CallSite(places[-1] if places else None, patch)


def _frames_since_backward() -> list[FrameType]:
    """List the stack, innermost first, up to any call of `backward`."""
    frames = []
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_code.co_name != _BACKWARD_ENTRY:
        frames.append(frame)
        frame = frame.f_back
    return frames
