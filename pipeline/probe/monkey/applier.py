"""Apply patches late, as monkey patches: the reference that baked source is compared with.

It follows MindSpeed: assign the attribute, then rebind the same object under the same name in every loaded
module. Conditions and ranks are worked out here again, so that a fault in the baker shows as a difference.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FunctionType, ModuleType

from ...formats.monkey import MonkeyPlan
from ..failures import JobFailed
from ..lookup import load
from .classes import RoutedClass, allow_explicit_super, classes_of, keep_picklable
from .conditions import Test
from .members import MISSING, function_of, is_among, kind_like
from .routers import LazyWrapper, kind_of, route
from .sites import AppliedPatch, MonkeySite, plan_sites, split_module

sites: list[MonkeySite] = []
"""What `apply_plan` has done in this process."""


def apply_plan(plan: MonkeyPlan) -> None:
    """Import the targets and the patches of a plan, and put each patch in place."""
    found = plan_sites(plan)
    # Originals are noted first, since importing a patch may run an adaptor that applies it as well.
    for site in found:
        _note_original(site)
    for site in found:
        for patch in site.patches:
            with _put_off_errors(patch):
                _load(site, patch)
    by_original = {id(function_of(site.original)): site for site in found if not site.inherited}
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
    *outer, name = site.path
    site.owner = importlib.import_module(site.module)
    for part in outer:
        site.owner = _lookup(site.owner, part)
    site.original = _lookup(site.owner, name)
    site.inherited = name not in getattr(site.owner, "__dict__", ())


def _lookup(owner: object, name: str) -> object:
    """Find a member as its class holds it, so that a static method or a property is seen to be one."""
    if not isinstance(owner, type):
        return getattr(owner, name, MISSING)
    for base in owner.__mro__:
        if name in vars(base):
            return vars(base)[name]
    return MISSING


def _load(site: MonkeySite, patch: AppliedPatch) -> None:
    module, path = split_module(patch.record.patch)
    patch.value = module
    for name in path:
        patch.value = getattr(patch.value, name, MISSING)
    if patch.value is MISSING:
        raise JobFailed(f"the patch {patch.record.patch} does not exist once its module is imported")
    if not patch.record.home:
        site.savers.add(getattr(patch.value, "__module__", ""))


@contextmanager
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


def _order(site: MonkeySite) -> tuple[int, int]:
    """Classes come before their members, and the members of a base before those that inherit them."""
    return len(site.path), len(getattr(site.owner, "__mro__", ()))


def _patch(site: MonkeySite, by_original: Mapping[int, MonkeySite], begun: set[int]) -> None:
    """Patch one site. A patch that is a target itself gets its own patches first."""
    if id(site) in begun:
        return
    begun.add(id(site))
    for patch in site.patches:
        other = by_original.get(id(patch.value))
        if patch.value is MISSING or other is None or other is site:
            continue
        savers = {*other.savers, *map(_named_in, other.patches)} - {other.module}
        if _named_in(patch) not in savers:
            _patch(other, by_original, begun)
            if other.value is not MISSING:
                patch.value = function_of(other.value)
    if site.in_class:
        _patch_member(site)
    else:
        _patch_global(site)


def _named_in(patch: AppliedPatch) -> str:
    return patch.record.patch.rpartition(".")[0]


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
    (name,) = site.path
    stale = [value for value in (site.original, getattr(site.owner, name, MISSING)) if value is not MISSING]
    site.value = _compose(site, site.original)
    if site.value is MISSING:
        return
    setattr(site.owner, name, site.value)
    for module, namespace in namespaces():
        if module not in site.savers and is_among(namespace.get(name, MISSING), stale):
            namespace[name] = site.value
    # A target may be named through a re-export that gives it another name.
    for patch in site.patches:
        exporter, _, alias = patch.record.target.rpartition(".")
        if alias != name and stale and is_among(getattr(load(exporter, "target"), alias, MISSING), stale):
            setattr(load(exporter, "target"), alias, site.value)
    if isinstance(site.original, type):
        _support_original(site, site.original)


def _support_original(site: MonkeySite, original: type) -> None:
    """Keep a class working whose name now means a subclass of it, or a router."""
    bases = [base for cls in classes_of(site.value) for base in cls.__mro__]
    if site.value is not original and is_among(original, bases):
        allow_explicit_super(vars(original).values(), site.value, original)
    if type(site.value) is RoutedClass and classes_of(site.value)[-1] is original:
        keep_picklable(original, site.name)


def _patch_member(site: MonkeySite) -> None:
    """Patch the class that the name now means, or each one that a flag may choose."""
    name = site.path[-1]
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
    *outer, name = site.path
    owners: list[object] = [sys.modules[site.module]]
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
    name = site.path[-1]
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
