"""Choose the modules to checkpoint."""

from __future__ import annotations

import contextlib
import difflib
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from torch import nn

from ..failures import BadInput
from ..profiler.callers import MODEL

_LISTS = (nn.ModuleList, nn.ModuleDict)


def choose_blocks(root: nn.Module, patterns: Sequence[str]) -> dict[str, nn.Module]:
    """Give the blocks by path: the modules named, else the repeated ones, else the whole model.

    No block lies in another.
    """
    candidates = _named(root, patterns) if patterns else _repeated(root)
    chosen = {id(module) for module in candidates} or {id(root)}
    blocks: dict[str, nn.Module] = {}
    for path, module in root.named_modules():
        if id(module) in chosen and not any(lies_in(path, outer) for outer in blocks):
            blocks[path or MODEL] = module
    return blocks


def lies_in(path: str, block: str) -> bool:
    """Say whether the module at `path` is a block or a part of it."""
    return block == MODEL or f"{path}.".startswith(f"{block}.")


@contextlib.contextmanager
def forwards_wrapped(blocks: Mapping[str, nn.Module], call: Callable[..., object] | None) -> Iterator[None]:
    """Have `call(path, forward, ...)` make the blocks' calls. Each has its own `forward` again afterwards."""
    before = [(block, vars(block).get("forward")) for block in blocks.values()]
    if call is not None:
        for path, block in blocks.items():
            wrapper = functools.partial(call, path, block.forward)
            vars(block)["forward"] = functools.update_wrapper(wrapper, block.forward, (), ())
    try:
        yield
    finally:
        for block, forward in before:
            vars(block).pop("forward", None)
            if forward is not None:
                vars(block)["forward"] = forward


def _named(root: nn.Module, patterns: Sequence[str]) -> Iterator[nn.Module]:
    names = []
    for path, module in root.named_modules():
        names += [(path or MODEL, module), (type(module).__name__, module)]
    problems = []
    for pattern in patterns:
        found = [module for name, module in names if _matches(name, pattern)]
        if not found:
            problems.append(_no_such_module(pattern, [name for name, _ in names]))
        for module in found:
            yield from _callable_parts(module)
    if problems:
        raise BadInput("\n".join(problems))


def _matches(name: str, pattern: str) -> bool:
    # No wildcard means the whole model, which would hold every other match.
    if name == MODEL:
        return pattern == MODEL
    return fnmatchcase(name, pattern)


def _no_such_module(pattern: str, names: list[str]) -> str:
    message = f"resolve_ops.checkpoint.modules: '{pattern}' is no module's path or class."
    if near := difflib.get_close_matches(pattern, names, n=1, cutoff=0.4):
        message += f" Did you mean '{near[0]}'?"
    return message


def _callable_parts(module: nn.Module) -> Iterator[nn.Module]:
    """Give a module, or the members of a plain list of modules, which is never called itself."""
    if isinstance(module, _LISTS) and type(module).forward is nn.Module.forward:
        for child in module.children():
            yield from _callable_parts(child)
    else:
        yield module


def _kind(module: nn.Module) -> tuple[type, ...]:
    """Give what alike modules share. Two sequences are alike only if their members are."""
    if type(module) is nn.Sequential:
        return (nn.Sequential, *map(type, module.children()))
    return (type(module),)


def _repeated(parent: nn.Module) -> Iterator[nn.Module]:
    """Find the layers of a stack: the members of a list, and siblings of one class that have parts."""
    kinds = Counter(map(_kind, parent.children()))
    for child in parent.children():
        has_parts = any(True for _ in child.children())
        has_weights = any(True for _ in child.parameters())
        repeats = kinds[_kind(child)] > 1 and has_parts
        is_stacked = isinstance(parent, _LISTS) or (isinstance(parent, nn.Sequential) and repeats)
        inner = list(_repeated(child))
        is_stack_itself = bool(inner) and isinstance(child, (*_LISTS, nn.Sequential))
        if is_stacked and has_weights and not is_stack_itself:
            yield from _callable_parts(child)
        elif inner:
            yield from inner
        elif repeats:
            yield from _callable_parts(child)
