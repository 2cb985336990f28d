"""What baked source calls: `patch` after a definition, and `imported` at the end of a module."""

from __future__ import annotations

import functools
import operator
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from .deferred_names import Deferral, DeferredName, pending
from .holders import replace_in_modules
from .import_state import finished
from .lazy_values import Action, Imported, already_loaded
from .members import MISSING, function_of, inherited_method, member_of, patched_except_for
from .pickles import show_real_class, stop_showing
from .proxies import make_proxy, shape_of
from .referents import for_candidates, referent_of
from .routing import Replace, Router, RuntimePatch, Wrap, compose, keep_picklable

patchers: dict[str, NamePatcher] = {}
"""Each site that has been patched, by its name."""


def patch(
    namespace: dict[str, Any],
    name: str,
    *patches: RuntimePatch,
    keys: Sequence[object] = (),
    flags_from: str | None = None,
    after: Sequence[str] = (),
    eager: bool = False,
    subclassed_in: Sequence[str] = (),
    class_body: Sequence[str] | None = None,
) -> None:
    """Apply patches to a global or, with a dotted name, to a member of a class; with `keys`, to its entry.

    With `after`, importing the patches may be a cycle. The name then holds a proxy until it is used or
    the patches' modules are imported; with `eager`, only while one of `after` is being imported.
    Meanwhile a subclass in one of `subclassed_in` extends the original, and gets its real base later.
    `class_body` lists what a decorated class binds itself, so that the rest is known to be marks.
    """
    deferral = Deferral(after, eager, subclassed_in)
    subscripts = "".join(f"[{key!r}]" for key in keys)
    patcher = NamePatcher(namespace, name + subscripts, patches, flags_from, deferral, class_body)
    patchers[patcher.name] = patcher
    first, *rest = name.split(".")
    if keys:
        _for_owners(namespace[first], rest, lambda table: patcher.patch_entry(table, keys))
    elif rest:
        _for_owners(namespace[first], rest[:-1], patcher.patch_member)
    else:
        patcher.patch_global()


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
    original = getattr(sys.modules.get(module), _original_name(name), MISSING)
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


def _original_name(name: str) -> str:
    return "_kiln_original_" + name.replace(".", "__")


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


def _entry_of(table: Any, key: object) -> Any:
    """Return an entry as it is stored. Some tables give something else for a subscript."""
    if isinstance(table, dict) and dict.__contains__(table, key):
        return dict.__getitem__(table, key)
    try:
        return table[key]
    except KeyError:
        return MISSING


class NamePatcher:
    """Applies the patches of one name."""

    def __init__(
        self,
        namespace: dict[str, Any],
        name: str,
        patches: Sequence[RuntimePatch],
        flags_from: str | None,
        deferral: Deferral,
        class_body: Sequence[str] | None,
    ) -> None:
        self.namespace = namespace
        self.module = namespace["__name__"]
        self.qualname = name
        self.name = f"{self.module}:{name}"
        self.attribute = name.rpartition(".")[2]
        self.patches = patches
        self.deferral = deferral
        self.class_body = class_body
        self.flags_from = Imported(flags_from) if flags_from else None
        self._patched_owners: list[tuple[type, object]] = []
        """Each class that has been patched, with the member that it had before."""
        self._patched_tables: list[object] = []

    def patch_global(self) -> None:
        """Patch a global of the module."""
        name = self.attribute
        namespace = self.namespace
        original = namespace.get(name, MISSING)
        self._serve_pickle(original, name)

        def rebind(proxy: object, value: object) -> None:
            if namespace.get(name) is proxy:
                namespace[name] = value
            replace_in_modules(name, proxy, value)
            if referent_of(value) is None:
                stop_showing(self.module, name)

        assign = functools.partial(namespace.__setitem__, name)
        self._bind(original, lambda: self._compose(original), assign, rebind)

    def patch_entry(self, table: Any, keys: Sequence[object]) -> None:
        """Patch the entry that `keys` lead to. Several classes may share one table."""
        *outer, key = keys
        table = functools.reduce(operator.getitem, outer, table)
        if any(table is patched for patched in self._patched_tables):
            return
        self._patched_tables.append(table)
        original = _entry_of(table, key)
        if original is MISSING and all(isinstance(patch, Wrap) for patch in self.patches):
            return

        def rebind(proxy: object, value: object) -> None:
            if _entry_of(table, key) is proxy:
                table[key] = value

        self._bind(
            original, lambda: self._compose(original), functools.partial(operator.setitem, table, key), rebind
        )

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
        self._serve_pickle(original, None)
        is_inherited = type(original) is types.FunctionType and name not in vars(owner)

        def make() -> object:
            value = self._compose(original)
            tests = [patch.when for patch in self.patches if patch.when]
            if not is_inherited or len(tests) < len(self.patches) or shape_of(value) != "function":
                return value
            # While no condition holds, the class must go on inheriting the method.
            options = [(test, already_loaded(value)) for test in tests]
            router = Router(self.name, options, inherited_method(owner, name, original), self.flags_from)
            return make_proxy(router, original, {"function"})

        def rebind(proxy: object, value: object) -> None:
            if function_of(member_of(owner, name)) is proxy:
                setattr(owner, name, value)

        self._bind(original, make, functools.partial(setattr, owner, name), rebind)

    def _compose(self, original: object) -> object:
        return compose(self.name, original, self.patches, self.flags_from, self.class_body)

    def _serve_pickle(self, original: Any, global_name: str | None) -> None:
        """Keep a class and its instances picklable, where pickle knows it by this name."""
        if not issubclass(type(original), type):
            return
        if self.deferral.after or any(patch.when for patch in self.patches):
            show_real_class(self.module, global_name)
        if f"{original.__module__}:{original.__qualname__}" == self.name:
            kept = _original_name(self.qualname)
            self.namespace.setdefault(kept, original)
            keep_picklable(original, f"{self.module}:{kept}")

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
        assign(self._start_waiting(deferred, make, rebind))
        _attach_to_parents(self.module)
        deferred.bind_if_safe()

    def _start_waiting(
        self, deferred: DeferredName, make: Callable[[], object], rebind: Callable[[object, object], None]
    ) -> object:
        """Return the proxy, and keep no hold on it: whether it outlives its name tells if others have it."""
        proxy = make_proxy(deferred, deferred.original, self._shapes(deferred.original))
        attributes_before = _function_attributes(function_of(proxy))

        def finish(value: object) -> None:
            if (held := deferred.proxy()) is None:
                return
            # What was set on the name meanwhile was meant for the patch.
            for key, attribute in _function_attributes(held).items():
                if attributes_before.get(key, MISSING) is not attribute:
                    setattr(function_of(value), key, attribute)
            rebind(held, value)

        deferred.start(proxy, make, finish)
        return proxy

    def _shapes(self, original: object) -> set[str]:
        shapes = {patch.shape for patch in self.patches}
        always_replaced = any(isinstance(patch, Replace) and not patch.when for patch in self.patches)
        if not always_replaced and original is not MISSING:
            shapes.add(shape_of(original))
        return shapes
