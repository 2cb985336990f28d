"""Ask a live process where its baked sites lead. Nothing here calls a patch."""

from __future__ import annotations

import gc
import types
from typing import Any, NamedTuple

from .deferred_names import bound
from .holders import holders_of, replace_everywhere
from .members import MISSING, function_of, stands_for
from .referents import function_referent, referent_of
from .routing import Replace, RuntimePatch, Undecided, Wrap, holds_under
from .sites import patchers

__all__ = ["Choice", "Undecided", "chosen", "left_behind", "resolve", "site_names"]

_TABLES = (dict, set, frozenset, list, tuple)


class Choice(NamedTuple):
    """The patches that take effect at a site, each as `module:attribute`."""

    replacement: str | None
    wrappers: list[str]
    """Innermost first."""


def site_names() -> list[str]:
    """Return the sites that this copy has patched so far, such as `lib.core:K.v` and `lib.acts:T['a']`."""
    return list(patchers)


def chosen(name: str, flags: object = None) -> Choice:
    """Return the patches that a site takes under `flags`, an object or a mapping, and import none of them.

    With `None`, `flags_from` gives the flags. Raises `Undecided` if that or a condition raises.
    """
    patcher = patchers[name]

    def takes_effect(patch: RuntimePatch) -> bool:
        return patch.when is None or holds_under(name, patch.when, flags, patcher.flags_from)

    replacements = (patch for patch in patcher.patches if isinstance(patch, Replace) and takes_effect(patch))
    wrappers = [patch.name for patch in patcher.patches if isinstance(patch, Wrap) and takes_effect(patch)]
    return Choice(next((patch.name for patch in replacements), None), wrappers)


def resolve(value: Any, flags: object = None) -> Any:
    """Return the real object that a proxy leads to under `flags`, and any other value as it is.

    It imports the patch and runs its factory, as a call would. `flags` is as for `chosen`. A name that only
    a false condition would create gives `MISSING`.
    """
    if type(value) is types.MethodType:
        function = resolve(value.__func__, flags)
        if function is value.__func__:
            return value
        return function if function is MISSING else types.MethodType(function, value.__self__)
    function = function_of(value)
    referent = referent_of(function) or function_referent(function)
    if referent is not None:
        meant = referent.under(flags)
    elif (meant := stands_for(function)) is None:
        return value
    if type(value) is types.FunctionType:
        # It may have been read out of a static method or a property.
        meant = function_of(meant)
    return resolve(meant, flags)


def left_behind() -> list[str]:
    """Name each bound patch whose proxy a table still holds, where it is not the real object."""
    gc.collect()
    texts = []
    for deferred in bound:
        proxy = deferred.proxy()
        if proxy is None:
            continue
        replace_everywhere(proxy, deferred.real)
        kinds = {
            type(holder).__name__ for holder in holders_of((proxy,)) if issubclass(type(holder), _TABLES)
        }
        texts += [f"{deferred.name} is still held by a {kind}" for kind in sorted(kinds)]
    return texts
