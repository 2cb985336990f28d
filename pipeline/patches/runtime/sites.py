"""What baked source calls: `patch` after a definition, and `imported` at the end of a module."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from .deferred_names import Deferral, DeferredName, pending, rebind_everywhere
from .import_state import finished
from .lazy_values import Action, Imported, already_loaded
from .members import MISSING, inherited_method, member_of, patched_except_for
from .proxies import for_candidates, make_proxy, referent_of, shape_of
from .routing import Replace, Router, RuntimePatch, Wrap, compose, keep_picklable


def patch(
    namespace: dict[str, Any],
    name: str,
    *patches: RuntimePatch,
    flags_from: str | None = None,
    after: Sequence[str] = (),
    eager: bool = False,
    subclassed_in: Sequence[str] = (),
) -> None:
    """Apply patches to a global or, with a dotted name, to a member of a class.

    With `after`, importing the patches may be a cycle. The name then holds a proxy until it is used or
    the patches' modules are imported; with `eager`, only while one of `after` is being imported.
    Meanwhile a subclass in one of `subclassed_in` extends the original, and gets its real base later.
    """
    deferral = Deferral(after, eager, subclassed_in)
    patcher = _NamePatcher(namespace["__name__"], name, patches, flags_from, deferral)
    first, *rest = name.split(".")
    if rest:
        _for_owners(namespace[first], rest[:-1], patcher.patch_member)
    else:
        patcher.patch_global(namespace)


def imported(module: str) -> None:
    """Bind the names that have waited for this module."""
    finished.add(module)
    _attach_to_parents(module)
    for deferred in list(pending):
        if module in deferred.deferral.after:
            deferred.bind_if_safe()


def unpatched(module: str, name: str) -> Callable[[], None]:
    """Put the original back, for a statement that may save it for a patch. Call the result to undo that."""
    *outer, attribute = name.split(".")
    original = getattr(sys.modules.get(module), "_kiln_original_" + name.replace(".", "__"), MISSING)
    if original is MISSING:
        return lambda: None
    owner = functools.reduce(getattr, outer, sys.modules[module])
    referent = referent_of(owner)
    if referent is not None:
        owner = referent.peek()
    patched = vars(owner).get(attribute, MISSING)
    setattr(owner, attribute, original)
    if patched is MISSING:
        return lambda: delattr(owner, attribute)
    return lambda: setattr(owner, attribute, patched)


def _attach_to_parents(module: str) -> None:
    """Give `a` its submodule `b` early, since `a.b.name` otherwise fails while `a.b` is being imported."""
    parent, _, child = module.rpartition(".")
    if parent in sys.modules and module in sys.modules:
        vars(sys.modules[parent]).setdefault(child, sys.modules[module])
        _attach_to_parents(parent)


def _function_attributes(function: object) -> dict[str, object]:
    if type(function) is not types.FunctionType:
        return {}
    return dict(vars(function))


def _for_owners(value: object, path: Sequence[str], action: Action) -> None:
    """Call `action` with every class that the attributes in `path` may lead to from `value`."""
    if path:
        for_candidates(value, lambda outer: _for_owners(member_of(outer, path[0]), path[1:], action))
    else:
        for_candidates(value, action)


class _NamePatcher:
    """Applies the patches of one name."""

    def __init__(
        self,
        module: str,
        name: str,
        patches: Sequence[RuntimePatch],
        flags_from: str | None,
        deferral: Deferral,
    ) -> None:
        self.module = module
        self.name = f"{module}:{name}"
        self.attribute = name.rpartition(".")[2]
        self.patches = patches
        self.deferral = deferral
        self.flags_from = Imported(flags_from) if flags_from else None
        self._patched_owners: list[tuple[type, object]] = []
        """Each class that has been patched, with the member that it had before."""

    def patch_global(self, namespace: dict[str, Any]) -> None:
        name = self.attribute
        original = namespace.get(name, MISSING)
        if issubclass(type(original), type) and any(patch.when for patch in self.patches):
            namespace[f"_kiln_original_{name}"] = original
            keep_picklable(original, f"{self.module}:_kiln_original_{name}")

        def rebind(proxy: object, value: object) -> None:
            if namespace.get(name) is proxy:
                namespace[name] = value
            rebind_everywhere(proxy, value, self.module.partition(".")[0])

        make = functools.partial(compose, self.name, original, self.patches, self.flags_from)
        self._bind(original, make, functools.partial(namespace.__setitem__, name), rebind)

    def patch_member(self, owner: type) -> None:
        """Patch one of the classes that the owner's name may mean. The unconditional one comes first."""
        name = self.attribute
        original = member_of(owner, name)
        if original is MISSING and all(isinstance(patch, Wrap) for patch in self.patches):
            return
        for base, base_original in self._patched_owners:
            if base in getattr(owner, "__mro__", (owner,)):
                if original is member_of(base, name):
                    # The owner inherits the patched member.
                    return
                setattr(base, name, patched_except_for(owner, member_of(base, name), base_original))
        self._patched_owners.append((owner, original))
        is_inherited = type(original) is types.FunctionType and name not in vars(owner)

        def make() -> object:
            value = compose(self.name, original, self.patches, self.flags_from)
            tests = [patch.when for patch in self.patches if patch.when]
            if not is_inherited or len(tests) < len(self.patches) or shape_of(value) != "function":
                return value
            # While no condition holds, the class must go on inheriting the method.
            options = [(test, already_loaded(value)) for test in tests]
            router = Router(self.name, options, inherited_method(owner, name, original), self.flags_from)
            return make_proxy(router, original, {"function"})

        def rebind(proxy: object, value: object) -> None:
            if member_of(owner, name) is proxy:
                setattr(owner, name, value)

        self._bind(original, make, functools.partial(setattr, owner, name), rebind)

    def _bind(
        self,
        original: object,
        make: Callable[[], object],
        assign: Action,
        rebind: Callable[[object, object], None],
    ) -> None:
        """Assign what `make` returns. If that must wait, assign a proxy, which `rebind` replaces later."""
        if not self.deferral.after:
            assign(make())
            return
        code = [patch.code for patch in self.patches if not patch.when]
        deferred = DeferredName(self.name, original, code, self.deferral)
        proxy = make_proxy(deferred, original, self._shapes(original))
        attributes_before = _function_attributes(proxy)

        def finish(value: object) -> None:
            # What was set on the name meanwhile was meant for the patch.
            for key, attribute in _function_attributes(proxy).items():
                if attributes_before.get(key, MISSING) is not attribute:
                    setattr(value, key, attribute)
            rebind(proxy, value)

        deferred.start(make, finish)
        assign(proxy)
        _attach_to_parents(self.module)
        deferred.bind_if_safe()

    def _shapes(self, original: object) -> set[str]:
        shapes = {patch.shape for patch in self.patches}
        always_replaced = any(isinstance(patch, Replace) and not patch.when for patch in self.patches)
        if not always_replaced and original is not MISSING:
            shapes.add(shape_of(original))
        return shapes
