"""Apply patches late, as monkey patches: the reference that baked source is compared with.

It follows MindSpeed: assign the attribute, then rebind the same object under the same name in every loaded
module. Conditions and ranks are worked out here again, so that a fault in the baker shows as a difference.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

from ...formats.monkey import MonkeyPlan
from ..failures import JobFailed
from ..targets import is_loaded, split_module, target_path
from .classes import RoutedClass, allow_explicit_super, classes_of, keep_picklable
from .conditions import Test
from .edits import apply_edits
from .members import MISSING, function_of, is_among, kind_like
from .patch_code import called_globals
from .places import home_of
from .routers import LazyWrapper, kind_of, route
from .sites import AppliedPatch, MonkeySite, plan_sites

sites: list[MonkeySite] = []
"""What `apply_plan` has done in this process."""


def apply_plan(plan: MonkeyPlan) -> None:
    """Import the targets and the patches of a plan, and put each patch in place."""
    apply_edits(plan)
    found = plan_sites(plan)
    # Originals are noted first, since importing a patch may run an adaptor that applies it as well.
    for site in found:
        _note_original(site)
    by_name = {record.target: site for site in found for record in site.records}
    for site in found:
        for patch in site.patches:
            with _put_off_errors(patch):
                _load(patch, by_name)
    for site in found:
        _note_patch_modules(site)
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


def _note_original(site: MonkeySite) -> None:
    module, path, keys, _ = site.place
    site.owner = sys.modules[module]
    for name in path if keys else path[:-1]:
        site.owner = _lookup(site.owner, name)
    for key in keys[:-1]:
        site.owner = _entry(site.owner, key)
    site.original = _current(site)
    site.inherited = not keys and path[-1] not in getattr(site.owner, "__dict__", ())


def _current(site: MonkeySite) -> object:
    if site.place.keys:
        return _entry(site.owner, site.place.keys[-1])
    return _lookup(site.owner, site.place.path[-1])


def _entry(table: Any, key: object) -> object:
    """Read an entry as it is stored: a table may hand out something else, such as an instance of it."""
    if isinstance(table, dict) and dict.__contains__(table, key):
        return dict.__getitem__(table, key)
    try:
        return table[key]
    except LookupError:
        return MISSING


def _lookup(owner: object, name: str) -> object:
    """Find a member as its class holds it, so that a static method or a property is seen to be one."""
    if not isinstance(owner, type):
        return getattr(owner, name, MISSING)
    for base in owner.__mro__:
        if name in vars(base):
            return vars(base)[name]
    return MISSING


def _load(patch: AppliedPatch, by_name: Mapping[str, MonkeySite]) -> None:
    name = patch.record.patch
    patch.value = _value_of(name)
    if name in by_name and by_name[name].original is not MISSING:
        patch.value = function_of(by_name[name].original)
    if patch.value is MISSING:
        raise JobFailed(f"the patch {name} does not exist once its module is imported")


def _value_of(dotted: str) -> object:
    value: object
    value, path = split_module(dotted)
    for name in path:
        value = getattr(value, name, MISSING)
    return value


def _note_patch_modules(site: MonkeySite) -> None:
    """A patch's module keeps the original if the patch calls it there, or if a record says so."""
    library = site.place.module.partition(".")[0]
    said = {patch.record.imported for patch in site.patches} - {None}
    said = said or {record.imported for record in site.records} - {None}
    for record in site.records:
        if not is_loaded(record.patch):
            continue
        module, (first, *_) = split_module(record.patch)
        home = home_of(module, first)[0]
        own = {module.__name__, home.__name__} - {site.place.module}
        package = home.__name__.partition(".")[0]
        called = called_globals(_value_of(record.patch), package)
        # A library's own modules are users of the target.
        helpers = set() if package == library else set(called)
        site.patch_modules |= own | helpers
        if said == {"original"}:
            site.keepers |= own | helpers
        elif not said:
            site.keepers |= {name for name in own if site.place.path[-1] in called.get(name, ())}


@contextlib.contextmanager
def _put_off_errors(patch: AppliedPatch) -> Iterator[None]:
    """A patch for other hardware may fail to load, which matters only if its condition comes to hold."""
    try:
        yield
    except Exception as error:
        if patch.test is None:
            raise
        patch.test = functools.partial(_fail_if, patch.test, error)
        patch.value = MISSING


def _fail_if(test: Test, error: Exception) -> bool:
    if test():
        raise error
    return False


def _order(site: MonkeySite) -> tuple[bool, int, int]:
    """Classes come before their members, and the members of a base before those that inherit them."""
    is_reference = site.place.local or bool(site.place.keys)
    return is_reference, len(site.place.path), len(getattr(site.owner, "__mro__", ()))


def _patch(site: MonkeySite, by_original: Mapping[int, MonkeySite], begun: set[int]) -> None:
    """Patch one site. A patch that is a target itself gets its own patches first."""
    if id(site) in begun:
        return
    begun.add(id(site))
    if not site.patches and _current(site) is site.original:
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
        _patch_member(site)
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
    site.value = _compose(site, original)
    if site.value is MISSING:
        return
    if site.place.keys:
        site.owner[site.place.keys[-1]] = site.value
    else:
        setattr(site.owner, site.place.path[-1], site.value)


def _compose(site: MonkeySite, original: object) -> object:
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


def _patch_global(site: MonkeySite) -> None:
    (name,) = site.place.path
    stale = [value for value in (site.original, _current(site)) if value is not MISSING]
    site.value = _compose(site, site.original)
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


def _patch_member(site: MonkeySite) -> None:
    """Patch the class that the name now means, or each one that a flag may choose."""
    name = site.place.path[-1]
    owners = _owners(site)
    for owner in owners:
        original = site.original
        if owner is not site.owner or site.inherited:
            original = _lookup(owner, name)
        composed = _compose(site, original)
        if composed is MISSING:
            continue
        value = site.value = _inherit_while_off(site, owner, original, composed)
        overriders = tuple(other for other in owners if isinstance(other, type) and _extends(other, owner))
        if overriders:
            value = _except_for(overriders, value, original)
        setattr(owner, name, value)
        if isinstance(value, functools.cached_property):
            value.__set_name__(owner, name)  # type: ignore[arg-type]


def _owners(site: MonkeySite) -> list[object]:
    """Find the classes that get a member's patches, and let those patches name a routed one in `super`."""
    *outer, name = site.place.path
    owners: list[object] = [sys.modules[site.place.module]]
    for part in outer:
        named = [_lookup(owner, part) for owner in owners]
        owners = [meaning for value in named for meaning in _meanings(value)]
    for value in named:
        if type(value) is RoutedClass:
            allow_explicit_super((patch.value for patch in site.patches), value, classes_of(value)[-1])
    owners = list({id(owner): owner for owner in owners}.values())
    # One that inherits the member from another gets the patch from it.
    return [
        owner
        for owner in owners
        if name in getattr(owner, "__dict__", ()) or not any(_extends(owner, base) for base in owners)
    ]


def _meanings(value: object) -> list[object]:
    # The source may define a class only under a condition that is false here.
    if value is MISSING:
        return []
    return [*classes_of(value)] or [value]


def _extends(child: object, base: object) -> bool:
    return child is not base and is_among(base, getattr(child, "__mro__", ()))


def _inherit_while_off(site: MonkeySite, owner: object, original: object, patched: object) -> object:
    """A subclass may put another base between the owner and the class that defines the method."""
    name = site.place.path[-1]
    tests = [patch.test for patch in site.patches if patch.test]
    if not isinstance(owner, type) or name in vars(owner) or len(tests) < len(site.patches):
        return patched
    if type(original) is not FunctionType or type(patched) is not FunctionType:
        return patched
    # Around a coroutine or generator function, `inherited` would hide its kind.
    if kind_of(original.__code__):
        return patched

    @functools.wraps(original)
    def inherited(self: object, /, *args: object, **kwargs: object) -> object:
        if isinstance(self, owner):
            return getattr(super(owner, self), name)(*args, **kwargs)
        return original(self, *args, **kwargs)

    return route(site.name, [(test, patched) for test in tests], inherited, in_class=True)


def _except_for(classes: tuple[type, ...], patched: object, original: object) -> object:
    """A replacement class that calls `super()` has had the patch already, and must reach the original."""
    if type(patched) is not type(original) or not isinstance(function_of(original), FunctionType):
        return patched
    if isinstance(original, staticmethod):
        return patched

    @functools.wraps(function_of(patched))
    def member(first: object, /, *args: object, **kwargs: object) -> object:
        cls = first if inspect.isclass(first) else type(first)
        if issubclass(cls, classes):
            return function_of(original)(first, *args, **kwargs)
        return function_of(patched)(first, *args, **kwargs)

    return kind_like(patched, member)
