"""Apply patches late, as monkey patches: the reference that baked source is compared with.

It follows MindSpeed: assign the attribute, then rebind the same object under the same name in every loaded
module. Conditions and ranks are worked out here again, so that a fault in the baker shows as a difference.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType

from ...formats.monkey import MonkeyPlan
from ..targets import target_path
from .class_members import patch_member
from .classes import RoutedClass, allow_explicit_super, classes_of, keep_picklable
from .composition import compose
from .edits import apply_edits
from .members import MISSING, function_of, is_among
from .originals import current_value, note_original
from .patch_loading import load_patches
from .places import home_of
from .sites import AppliedPatch, MonkeySite, plan_sites

sites: list[MonkeySite] = []
"""What `apply_plan` has done in this process."""


def apply_plan(plan: MonkeyPlan) -> None:
    """Import the targets and the patches of a plan, and put each patch in place."""
    apply_edits(plan)
    found = plan_sites(plan)
    # Originals are noted first, since importing a patch may run an adaptor that applies it as well.
    for site in found:
        note_original(site)
    load_patches(found)
    by_original = {id(function_of(site.original)): site for site in found if site.is_definition}
    begun: set[int] = set()
    for site in sorted(found, key=_order):
        _patch(site, by_original, begun)
    sites.extend(site for site in found if site.patches)


def namespaces() -> Iterator[tuple[str, dict[str, object]]]:
    """Yield the name and the globals of every loaded module, without waking a lazy one."""
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType):
            yield name, object.__getattribute__(module, "__dict__")


def _order(site: MonkeySite) -> tuple[bool, int, int]:
    """Classes come before their members, and the members of a base before those that inherit them."""
    is_reference = site.place.local or bool(site.place.keys)
    return is_reference, len(site.place.path), len(getattr(site.owner, "__mro__", ()))


def _patch(site: MonkeySite, by_original: Mapping[int, MonkeySite], begun: set[int]) -> None:
    """Patch one site. A patch that is a target itself gets its own patches first."""
    if id(site) in begun:
        return
    begun.add(id(site))
    if not site.patches and current_value(site) is site.original:
        return
    for patch in site.patches:
        other = by_original.get(id(patch.value))
        if patch.value is MISSING or other is None or other is site or _saves(site, patch, other):
            continue
        _patch(other, by_original, begun)
        if other.value is not MISSING:
            patch.value = function_of(other.value)
    if site.place.local or site.place.keys:
        _patch_reference(site, by_original)
    elif site.in_class:
        patch_member(site)
    else:
        _patch_global(site)


def _saves(site: MonkeySite, patch: AppliedPatch, other: MonkeySite) -> bool:
    """Say whether a patch that is another site's original means that original, and not its patches."""
    if patch.record.imported == "original" or patch.record.patch.rpartition(".")[0] in other.patch_modules:
        return True
    return site.original is MISSING and all(patch.index < later.index for later in other.patches)


def _patch_reference(site: MonkeySite, by_original: Mapping[int, MonkeySite]) -> None:
    """Patch a table's entry or one importer's name, on top of what its definition has become."""
    original = site.original
    definition = by_original.get(id(original))
    if definition and callable(original) and definition.value is not MISSING:
        original = function_of(definition.value)
    site.value = compose(site, original)
    if site.value is MISSING:
        return
    if site.place.keys:
        site.owner[site.place.keys[-1]] = site.value
    else:
        setattr(site.owner, site.place.path[-1], site.value)


def _patch_global(site: MonkeySite) -> None:
    (name,) = site.place.path
    stale = [value for value in (site.original, current_value(site)) if value is not MISSING]
    site.value = compose(site, site.original)
    if site.value is MISSING:
        return
    holders = [
        namespace
        for module, namespace in namespaces()
        if is_among(namespace.get(name, MISSING), stale) and _follows(site, module, namespace[name])
    ]
    setattr(site.owner, name, site.value)
    for namespace in holders:
        namespace[name] = site.value
    # A target may be named through a re-export that gives it another name.
    for record in site.records:
        exporter, (alias,), _ = target_path(record.target)
        if alias != name and is_among(getattr(exporter, alias, MISSING), stale):
            setattr(exporter, alias, site.value)
    if isinstance(site.original, type):
        _support_original(site, site.original)


def _follows(site: MonkeySite, module: str, value: object) -> bool:
    """Say whether a module's global of the same name and value is a name for the site."""
    if module in site.keepers:
        return False
    # Unrelated modules share a small number or a function written in C, so its import has to show it.
    if type(value).__module__ == "builtins" and not isinstance(value, FunctionType | type):
        return home_of(sys.modules[module], site.place.path[0])[0] is site.owner
    return True


def _support_original(site: MonkeySite, original: type) -> None:
    """Keep a class working whose name now means a subclass of it, or a router."""
    bases = [base for cls in classes_of(site.value) for base in cls.__mro__]
    if site.value is not original and is_among(original, bases):
        allow_explicit_super(vars(original).values(), site.value, original)
    if type(site.value) is RoutedClass:
        for replacement in classes_of(site.value)[:-1]:
            allow_explicit_super(vars(replacement).values(), site.value, replacement, original.__name__)
    if type(site.value) is RoutedClass and classes_of(site.value)[-1] is original:
        keep_picklable(original, site.name)
