"""Apply patches late, as monkey patches: the reference that baked source is compared with.

It follows MindSpeed: assign the attribute, then rebind the same object under the same name in every loaded
module. Conditions and ranks are worked out here again, so that a fault in the baker shows as a difference.

A plan holds `flags`, `flags_from` and `patches`: records with `target`, `patch`, `kind`, `when`, `force`
and, optionally, the target's `definition` (a module and a qualified name), the patch's `home`
module, and `retired` if an adaptor registers it. Or it holds `call`, a function that does its own patching.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from ..failures import JobFailed
from ..lookup import load
from .classes import RoutedClass, allow_explicit_super, classes_of, keep_picklable
from .conditions import Test
from .members import MISSING, function_of, kind_like
from .routing import Later, kind_of, route
from .sites import Applied, Site, plan_sites, split_module

sites: list[Site] = []
"""What `apply` has done in this process."""


def apply(plan: Mapping[str, Any]) -> None:
    if plan.get("call"):
        from ..capture.jobs import replay

        replay(plan)
        return
    found = plan_sites(plan)
    # Originals are noted first, since importing a patch may run an adaptor that applies it as well.
    for site in found:
        site.owner = functools.reduce(_lookup, site.path[:-1], importlib.import_module(site.module))
        site.original = _lookup(site.owner, site.path[-1])
        site.inherited = site.path[-1] not in getattr(site.owner, "__dict__", ())
    for site in found:
        for patch in site.patches:
            with _put_off_errors(patch):
                _load(site, patch)
    # Classes come before their members, and the members of a base before those that inherit them.
    ordered = sorted(found, key=lambda each: (len(each.path), len(getattr(each.owner, "__mro__", ()))))
    by_original = {id(function_of(each.original)): each for each in found if not each.inherited}
    begun: set[int] = set()
    for site in ordered:
        _patch(site, by_original, begun)
    sites.extend(site for site in found if site.patches)


def _patch(site: Site, by_original: Mapping[int, Site], begun: set[int]) -> None:
    """A patch that is a target itself gets its own patches first."""
    if id(site) in begun:
        return
    begun.add(id(site))
    for patch in site.patches:
        other = None if patch.value is MISSING else by_original.get(id(patch.value))
        if other is None or other is site:
            continue
        savers = {*other.savers, *map(_named_in, other.patches)} - {other.module}
        if _named_in(patch) not in savers:
            _patch(other, by_original, begun)
            patch.value = patch.value if other.value is MISSING else function_of(other.value)
    (_patch_member if site.path[1:] else _patch_global)(site)


def _named_in(patch: Applied) -> str:
    return str(patch.record["patch"]).rpartition(".")[0]


def namespaces() -> Iterator[tuple[str, dict[str, Any]]]:
    """The globals of every loaded module, without waking a lazy one."""
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType):
            yield name, object.__getattribute__(module, "__dict__")


def _lookup(owner: Any, name: str) -> Any:
    if isinstance(owner, type):
        return next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), MISSING)
    return getattr(owner, name, MISSING)


def _load(site: Site, patch: Applied) -> None:
    module, path = split_module(patch.record["patch"])
    patch.value = functools.reduce(lambda owner, name: getattr(owner, name, MISSING), path, module)
    if patch.value is MISSING:
        raise JobFailed(f"the patch {patch.record['patch']} does not exist once its module is imported")
    if not patch.record.get("home"):
        site.savers.add(getattr(patch.value, "__module__", ""))


@contextmanager
def _put_off_errors(patch: Applied) -> Iterator[None]:
    """A patch for other hardware may fail to load, which matters only if its condition comes to hold."""
    try:
        yield
    except Exception as error:
        if patch.test is None:
            raise
        patch.test, patch.value = functools.partial(_fail_if, patch.test, error), MISSING


def _fail_if(test: Test, error: Exception) -> bool:
    if test():
        raise error
    return False


def _compose(site: Site, original: Any) -> Any:
    """The replacement innermost, then each wrapper."""
    in_class, value, choices = bool(site.path[1:]), original, []
    for patch in (each for each in site.patches if not each.wraps):
        patch.installed += [] if patch.value is MISSING else [patch.value]
        if patch.test is None:
            value = kind_like(original, patch.value)
        else:
            choices.append((patch.test, kind_like(original, patch.value)))
    value = route(site.name, choices, value, in_class=in_class)
    for patch in (each for each in site.patches if each.wraps and value is not MISSING):
        if patch.test is None:
            value = _wrap(patch, value)
        else:
            # A factory may change what it is given, so it must not run while its patch is off.
            later = Later(functools.partial(_wrap, patch, value), patch.value)
            value = route(site.name, [(patch.test, later)], value, in_class=in_class)
    return value


def _wrap(patch: Applied, member: Any) -> Any:
    patch.wrapped.append(function_of(member))
    patch.installed.append(_with_own_code(patch.value(patch.wrapped[-1])))
    return kind_like(member, patch.installed[-1])


def _with_own_code(wrapper: Any) -> Any:
    """Wrappers from one factory share their code, which would hide which of them ran."""
    if isinstance(wrapper, FunctionType) and wrapper.__closure__:
        wrapper.__code__ = wrapper.__code__.replace()
    return wrapper


def _patch_global(site: Site) -> None:
    (name,) = site.path
    stale = [each for each in (site.original, getattr(site.owner, name, MISSING)) if each is not MISSING]
    site.value = _compose(site, site.original)
    if site.value is MISSING:
        return
    setattr(site.owner, name, site.value)
    for module, namespace in namespaces():
        if module not in site.savers and any(namespace.get(name, MISSING) is each for each in stale):
            namespace[name] = site.value
    # A target may be named through a re-export that gives it another name.
    for patch in site.patches:
        exporter, _, alias = patch.record["target"].rpartition(".")
        if alias != name and any(getattr(load(exporter, "target"), alias, MISSING) is each for each in stale):
            setattr(load(exporter, "target"), alias, site.value)
    if site.value is not site.original and any(each is site.original for each in _bases(site.value)):
        allow_explicit_super(vars(site.original).values(), site.value, site.original)
    if type(site.value) is RoutedClass and classes_of(site.value)[-1] is site.original:
        keep_picklable(site.original, site.name)


def _bases(value: Any) -> list[type]:
    return [base for each in classes_of(value) for base in each.__mro__]


def _patch_member(site: Site) -> None:
    """It lands on the class that the name now means, or on each one that a flag may choose."""
    *outer, name = site.path
    owners: list[Any] = [sys.modules[site.module]]
    for part in outer:
        named = [_lookup(owner, part) for owner in owners]
        owners = [each for value in named for each in _meanings(value)]
    for routed in (each for each in named if type(each) is RoutedClass):
        allow_explicit_super((each.value for each in site.patches), routed, classes_of(routed)[-1])
    owners = list({id(each): each for each in owners}.values())
    # One that inherits the member from another gets the patch from it.
    owners = [
        each
        for each in owners
        if name in getattr(each, "__dict__", ()) or not any(_extends(each, b) for b in owners)
    ]
    for owner in owners:
        original = site.original if owner is site.owner and not site.inherited else _lookup(owner, name)
        if (composed := _compose(site, original)) is MISSING:
            continue
        site.value = _inherit_while_off(site, owner, original, composed)
        overriders = tuple(each for each in owners if _extends(each, owner))
        value = _except_for(overriders, site.value, original) if overriders else site.value
        setattr(owner, name, value)
        if isinstance(value, functools.cached_property):
            value.__set_name__(owner, name)


def _inherit_while_off(site: Site, owner: Any, original: Any, patched: Any) -> Any:
    """A subclass may put another base between the owner and the class that defines the method."""
    tests = [each.test for each in site.patches if each.test]
    inherits = isinstance(owner, type) and site.path[-1] not in vars(owner)
    if not inherits or len(tests) < len(site.patches) or {type(original), type(patched)} != {FunctionType}:
        return patched

    @functools.wraps(original)
    def inherited(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self, owner):
            return getattr(super(owner, self), site.path[-1])(*args, **kwargs)
        return original(self, *args, **kwargs)

    # Around a coroutine or generator function, `inherited` would hide its kind.
    if kind_of(original.__code__):
        return patched
    return route(site.name, [(test, patched) for test in tests], inherited, in_class=True)


def _meanings(value: Any) -> list[Any]:
    """None for a class that the source defines only under a condition that is false here."""
    return classes_of(value) or ([] if value is MISSING else [value])


def _extends(child: Any, base: Any) -> bool:
    return child is not base and any(each is base for each in getattr(child, "__mro__", ()))


def _except_for(classes: tuple[type, ...], patched: Any, original: Any) -> Any:
    """A replacement class that calls `super()` has had the patch already, and must reach the original."""
    if type(patched) is not type(original) or not isinstance(function_of(original), FunctionType):
        return patched
    if isinstance(original, staticmethod):
        return patched

    @functools.wraps(function_of(patched))
    def member(first: Any, /, *args: Any, **kwargs: Any) -> Any:
        bypass = issubclass(first if inspect.isclass(first) else type(first), classes)
        return function_of(original if bypass else patched)(first, *args, **kwargs)

    return kind_like(patched, member)
