"""A patcher like a port's: it assigns, and rebinds the name in every module. It imports no torchkiln."""

import inspect
import pkgutil
import sys
from types import SimpleNamespace


def apply(records, flags):
    flags = SimpleNamespace(**flags)
    records = [record for record in records if eval(record.get("when", "True"), {"flags": flags})]
    # Every patch is imported, and has saved what it wants, before anything is assigned.
    code = {name: pkgutil.resolve_name(name) for name in map(patch_name, records)}
    # Classes go before their members, K before its subclass L, and definitions before their users.
    order = {(is_reference(record), record["target"].count("."), record["target"]) for record in records}
    for is_local, _, target in sorted(order):
        mine = [record for record in records if record["target"] == target]
        replacements = [record for record in mine if "replace" in record]
        replacements.sort(key=lambda record: (record.get("force", False), "when" in record))
        replacement = [code[record["replace"]] for record in replacements[-1:]]
        wrappers = [code[record["wrap"]] for record in mine if "wrap" in record]
        patch(target, replacement, wrappers, everywhere=not is_local)


def patch_name(record):
    return record.get("replace") or record["wrap"]


def is_reference(record):
    return record.get("local", False) or "[" in record["target"]


def patch(target, replacement, wrappers, everywhere):
    if "[" in target:
        table, key = target.removesuffix("']").split("['")
        table = pkgutil.resolve_name(table)
        table[key] = layered(table[key], replacement, wrappers)
        return
    owner, _, name = target.rpartition(".")
    owner = pkgutil.resolve_name(owner)
    original = inspect.getattr_static(owner, name)
    if isinstance(original, staticmethod | classmethod):
        new = type(original)(layered(original.__func__, replacement, wrappers))
    elif isinstance(original, property):
        new = property(layered(original.fget, replacement, wrappers))
    else:
        new = layered(original, replacement, wrappers)
    setattr(owner, name, new)
    if everywhere and inspect.ismodule(owner):
        for module in list(sys.modules.values()):
            if getattr(module, "__dict__", {}).get(name) is original:
                setattr(module, name, new)


def layered(original, replacement, wrappers):
    value = [original, *replacement][-1]
    for wrapper in wrappers:
        value = wrapper(value)
    return value
