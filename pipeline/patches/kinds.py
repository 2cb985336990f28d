"""The kinds of patch, and what differs between them.

A new kind needs an entry here, its key in `manifest._YamlRecord` and its class in `runtime/routing.py`.
"""

from dataclasses import dataclass
from typing import Literal

KindName = Literal["replace", "wrap", "edit"]
"""A kind's key in a manifest, and its stored value."""


@dataclass(frozen=True, kw_only=True)
class PatchKind:
    """How one kind of patch is ranked, marked and written."""

    verb: str
    """For its mark: the target "is replaced by" the patch."""
    replaces: bool
    """Whether it takes the original's place, so that one such patch wins and may create its target.

    Otherwise it builds on what is there, and all such patches stack in listed order.
    """
    assigns: str
    """What baked source assigns to the target's `{name}`, given the patch's `{code}`."""
    runtime_class: str
    """The class in `runtime/` that applies it where a plain assignment is not enough."""
    never_inlined: str = ""
    """Why no patch of this kind can be inlined."""


KINDS: dict[KindName, PatchKind] = {
    "replace": PatchKind(verb="replaced", replaces=True, assigns="{code}", runtime_class="Replace"),
    "wrap": PatchKind(
        verb="wrapped",
        replaces=False,
        assigns="{code}({name})",
        runtime_class="Wrap",
        never_inlined="a wrapper is made by its factory",
    ),
    # It changes its target's own text before the others are planned, so nothing is assigned.
    "edit": PatchKind(verb="edited", replaces=False, assigns="", runtime_class=""),
}
