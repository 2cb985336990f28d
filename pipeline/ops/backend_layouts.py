"""The layouts in which back ends keep their lists: torchgen's, op-plugin's and FlagGems'."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import files
from ..errors import InputError, Problem, suggest

_TORCHGEN_SECTIONS = ("supported", "full_codegen", "autograd")
# Settings, lists that repeat names of the sections above, and torch_npu's lists of what it does not have.
_TORCHGEN_OTHERS = (
    "backend",
    "class_name",
    "cpp_namespace",
    "extra_headers",
    "use_out_as_primary",
    "device_guard",
    "symint",
    "ir_gen",
    "non_native",
    "unsupported",
    "tocpu",
)
_OP_PLUGIN_SECTIONS = ("official", "symint", "quant", "autograd", "custom")
_OP_PLUGIN_NAMESPACE = "npu"
_DENSE_VERSION_KEYS = ("acl_op", "op_api")
_VERSION = re.compile(r"v?(\d+)\.(\d+)")

TorchVersion = tuple[int, int]
_FIRST, _NEWEST = (0, 0), (99, 0)


@dataclass(frozen=True)
class KernelTerms:
    """What a back end's list says of a kernel, beyond its name."""

    has_own_backward: bool = False
    is_custom: bool = False
    """It is the back end's own operator, which torch is not expected to have."""
    versions: tuple[tuple[TorchVersion, TorchVersion], ...] = ((_FIRST, _NEWEST),)
    """The ranges of torch's releases for which it is built, both ends included."""

    def holds_for(self, torch_version: str) -> bool:
        """Say whether the kernel is built for a torch such as `2.13.0+cpu`."""
        version = _version(torch_version)
        return version is None or any(first <= version <= last for first, last in self.versions)


ListedKernel = tuple[str, int | None, KernelTerms]
"""A name, its line, and its terms."""


def listed_kernels(data: object, label: str) -> Iterator[ListedKernel] | None:
    """Read a document in one of the layouts, or give `None` if it is in none of them."""
    if not isinstance(data, dict):
        return None
    if "official" in data or "all_version" in data:
        _check_keys(data, (*_OP_PLUGIN_SECTIONS, "all_version"), label)
        return _of_op_plugin(data, label)
    if any(key in data for key in (*_TORCHGEN_SECTIONS, "cpp_namespace")):
        _check_keys(data, (*_TORCHGEN_SECTIONS, "custom", *_TORCHGEN_OTHERS), label)
        return _of_torchgen(data, label)
    items = data.get("ops")
    if isinstance(items, list) and any(isinstance(item, dict) and "for" in item for item in items):
        return _of_flag_gems(data, label)
    return None


def _check_keys(data: dict[Any, Any], known: tuple[str, ...], label: str) -> None:
    for key in data:
        if key not in known:
            fix = suggest(str(key), known)
            raise InputError(
                Problem(f"'{key}' is no section of such a list", label, files.line_of(data, key), fix)
            )


def _items(data: dict[Any, Any], key: str, label: str) -> Iterator[tuple[Any, int | None]]:
    items = data.get(key) or []
    if not isinstance(items, list):
        raise InputError(Problem(f"{key}: expected a list of operators", label, files.line_of(data, key)))
    for index, item in enumerate(items):
        yield item, files.line_of(items, index)


def _overload(item: object, label: str, line: int | None, namespace: str = "aten") -> str:
    """Spell a name, or the name in a `func:`, so that no suffix means the default overload."""
    text = item.get("func") if isinstance(item, dict) else item
    if not isinstance(text, str) or not text.strip():
        raise InputError(Problem("an item of the list is neither a name nor a `func:`", label, line))
    name = text.partition("(")[0].strip()
    if "::" in name or name.startswith(("aten.", "torch.ops.")):
        return name
    return f"{namespace}::{name}"


def _of_torchgen(data: dict[Any, Any], label: str) -> Iterator[ListedKernel]:
    for section in _TORCHGEN_SECTIONS:
        terms = KernelTerms(has_own_backward=section == "autograd")
        for item, line in _items(data, section, label):
            yield _overload(item, label, line), line, terms
    namespace = str(data.get("backend", _OP_PLUGIN_NAMESPACE)).lower()
    for item, line in _items(data, "custom", label):
        yield _overload(item, label, line, namespace), line, KernelTerms(is_custom=True)


def _of_op_plugin(data: dict[Any, Any], label: str) -> Iterator[ListedKernel]:
    custom = {_overload(item, label, line) for item, line in _items(data, "custom", label)}
    for section in _OP_PLUGIN_SECTIONS:
        for item, line in _items(data, section, label):
            name = _overload(item, label, line)
            # The sections `symint` and `autograd` mix torch's operators with the plug-in's.
            is_custom = name in custom or name.startswith(f"aten::{_OP_PLUGIN_NAMESPACE}_")
            if is_custom:
                name = _overload(item, label, line, _OP_PLUGIN_NAMESPACE)
            yield name, line, KernelTerms(section == "autograd", is_custom, _built_for(item, label, line))


def _built_for(item: object, label: str, line: int | None) -> tuple[tuple[TorchVersion, TorchVersion], ...]:
    """Read `all_version`, `v2.1, v2.2`, or a range such as `[v2.5, newest]`."""
    keys = item if isinstance(item, dict) else {}
    values = [keys[key] for key in _DENSE_VERSION_KEYS if key in keys]
    if not values and "sparse" not in keys:
        values = ["all_version"]
    ranges = []
    for value in values:
        if value == "all_version":
            spans = [(_FIRST, _NEWEST)]
        elif isinstance(value, list) and len(value) == 2:
            spans = [(_release(value[0], label, line), _release(value[1], label, line))]
        else:
            words = value if isinstance(value, list) else str(value).split(",")
            spans = [(_release(word, label, line),) * 2 for word in words]
        ranges += spans
    return tuple(ranges)


def _release(word: object, label: str, line: int | None) -> TorchVersion:
    version = _NEWEST if word == "newest" else _version(str(word).strip())
    if version is None:
        raise InputError(Problem(f"'{word}' is no version of torch", label, line, "Write it like v2.7."))
    return version


def _version(text: str) -> TorchVersion | None:
    found = _VERSION.match(text)
    return (int(found[1]), int(found[2])) if found else None


def _of_flag_gems(data: dict[Any, Any], label: str) -> Iterator[ListedKernel]:
    for item, line in _items(data, "ops", label):
        if not isinstance(item, dict):
            raise InputError(Problem("an item of `ops` has no `for`", label, line))
        if any(isinstance(stage, dict) and "removed" in stage for stage in item.get("stages") or ()):
            continue
        for name, name_line in _items(item, "for", label):
            # A fused kernel stands for no operator.
            if name not in (None, "None"):
                yield _overload(name, label, name_line), name_line, KernelTerms()
