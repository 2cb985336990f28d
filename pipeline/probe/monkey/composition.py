"""Stack a site's replacements and wrappers into the one value that its name will have."""

from __future__ import annotations

import functools
from types import FunctionType

from .members import MISSING, function_of, kind_like
from .routers import LazyWrapper, route
from .sites import AppliedPatch, MonkeySite


def compose(site: MonkeySite, original: object) -> object:
    """Build what the name will mean: the replacement innermost, then each wrapper."""
    value = original
    choices = []
    for patch in site.patches:
        if patch.wraps:
            continue
        if patch.value is not MISSING:
            patch.installed.append(patch.value)
        if patch.test is None:
            value = kind_like(original, patch.value)
        else:
            choices.append((patch.test, kind_like(original, patch.value)))
    value = route(site.name, choices, value, in_class=site.in_class)
    for patch in site.patches:
        if not patch.wraps or value is MISSING:
            continue
        if patch.test is None:
            value = _wrap(patch, value)
        else:
            # A factory may change what it is given, so it must not run while its patch is off.
            wrapper = LazyWrapper(functools.partial(_wrap, patch, value), patch.value)
            value = route(site.name, [(patch.test, wrapper)], value, in_class=site.in_class)
    return value


def _wrap(patch: AppliedPatch, member: object) -> object:
    function = function_of(member)
    patch.wrapped.append(function)
    wrapper = patch.value(function)
    if isinstance(wrapper, FunctionType) and wrapper.__closure__:
        # Wrappers from one factory share their code, which would hide which of them ran.
        wrapper.__code__ = wrapper.__code__.replace()
    patch.installed.append(wrapper)
    return kind_like(member, wrapper)
