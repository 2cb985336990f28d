"""Import each patch, and find the modules that keep the original of its target."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping

from ..failures import JobFailed
from ..targets import is_loaded, split_module
from .conditions import Test
from .members import MISSING, function_of
from .patch_code import called_globals
from .places import home_of
from .sites import AppliedPatch, MonkeySite


def load_patches(found: list[MonkeySite]) -> None:
    """Give each patch of these sites its value."""
    by_name = {record.target: site for site in found for record in site.records}
    for site in found:
        for patch in site.patches:
            with _put_off_errors(patch):
                _load(patch, by_name)
    for site in found:
        _note_patch_modules(site)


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
