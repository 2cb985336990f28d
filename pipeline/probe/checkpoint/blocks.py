"""Choose the modules to checkpoint."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from torch import nn

from ..failures import BadInput
from ..tracing.places import MODEL

_LISTS = (nn.ModuleList, nn.ModuleDict)


def choose_blocks(root: nn.Module, patterns: Sequence[str]) -> dict[str, nn.Module]:
    """By path: the modules named, else the repeated blocks, else the whole model. None is in another."""
    chosen = {id(each) for each in (_named(root, patterns) if patterns else _repeated(root))} or {id(root)}
    blocks: dict[str, nn.Module] = {}
    for path, module in root.named_modules():
        if id(module) in chosen and not any(lies_in(path, outer) for outer in blocks):
            blocks[path or MODEL] = module
    return blocks


def lies_in(path: str, block: str) -> bool:
    return block == MODEL or f"{path}.".startswith(f"{block}.")


def _named(root: nn.Module, patterns: Sequence[str]) -> Iterator[nn.Module]:
    names = [
        (name, module)
        for path, module in root.named_modules()
        for name in (path or MODEL, type(module).__name__)
    ]
    problems = []
    for pattern in patterns:
        found = [
            module
            for name, module in names
            if name != MODEL or pattern == MODEL
            if fnmatchcase(name, pattern)
        ]
        if not found:
            near = difflib.get_close_matches(pattern, [name for name, _ in names], n=1, cutoff=0.4)
            hint = f" Did you mean '{near[0]}'?" if near else ""
            problems.append(
                f"resolve_ops.checkpoint.modules: '{pattern}' is no module's path or class.{hint}"
            )
        for module in found:
            yield from _callable_parts(module)
    if problems:
        raise BadInput("\n".join(problems))


def _callable_parts(module: nn.Module) -> Iterator[nn.Module]:
    """A plain list of modules is never called, so it stands for its members."""
    if isinstance(module, _LISTS) and type(module).forward is nn.Module.forward:
        for child in module.children():
            yield from _callable_parts(child)
    else:
        yield module


def _kind(module: nn.Module) -> tuple[type, ...]:
    """Two sequences are alike only if their members are."""
    return (type(module), *map(type, module.children() if type(module) is nn.Sequential else ()))


def _repeated(parent: nn.Module) -> Iterator[nn.Module]:
    """The layers of a stack: the members of a list, and siblings of one class that have parts."""
    kinds = Counter(map(_kind, parent.children()))
    for child in parent.children():
        has_parts = any(True for _ in child.children())
        repeats = kinds[_kind(child)] > 1
        has_weights = any(True for _ in child.parameters())
        stacked = isinstance(parent, _LISTS) or (isinstance(parent, nn.Sequential) and repeats and has_parts)
        inner = list(_repeated(child))
        if stacked and has_weights and not (inner and isinstance(child, (*_LISTS, nn.Sequential))):
            yield from _callable_parts(child)
        elif inner:
            yield from inner
        elif repeats and has_parts:
            yield from _callable_parts(child)
