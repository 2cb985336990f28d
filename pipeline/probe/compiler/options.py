"""Configure `torch.compile` so that its answers depend on the model and the settings alone."""

from __future__ import annotations

import difflib
import gc
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from ...formats.compile_jobs import CompilerOptions
from ..failures import BadInput, private_api
from ..lookup import load

# With CI set, an implicit fallback that has a decomposition raises. The others turn Dynamo off.
_MEDDLING_VARIABLES = ("CI", "TORCHDYNAMO_DISABLE", "TORCHDYNAMO_DEBUG_FUNCTION")
_FEATURE = "Configuring torch.compile"
# What Dynamo works out for its logs alone, each with a result to stand in for it. One flushes the
# processor's caches to time each frame's guards; the other tokenises every source file that is traced.
_TELEMETRY = (
    ("torch._dynamo.guards", "profile_guard_manager", 0.0),
    ("torch._dynamo.symbolic_convert", "get_funcname", None),
)
_ALLOCATIONS_PER_COLLECTION = 50_000


_ConfigModule = Any
"""One of torch's modules of options, which are its attributes."""


def dynamo_config() -> _ConfigModule:
    """Give the module that holds Dynamo's options."""
    return private_api("torch._dynamo.config", _FEATURE)


def inductor_config() -> _ConfigModule:
    """Give the module that holds Inductor's options."""
    return private_api("torch._inductor.config", _FEATURE)


def isolate(options: CompilerOptions, *, in_command: bool = False) -> None:
    """Shut out the environment and the caches on disk. Call it before the user's code is loaded."""
    for name in _MEDDLING_VARIABLES:
        os.environ.pop(name, None)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = options.scratch
    # A data loader's workers make sockets in the temporary folder, and a socket's path must be short.
    if not in_command:
        os.environ["TMPDIR"] = tempfile.tempdir = options.scratch


def configure(options: CompilerOptions) -> None:
    """Apply the `dynamo` and `inductor` options, over whatever the user's code has set."""
    dynamo, inductor = dynamo_config(), inductor_config()
    dynamo.disable = dynamo.suppress_errors = dynamo.fail_on_recompile_limit_hit = False
    dynamo.automatic_dynamic_local_pgo = dynamo.automatic_dynamic_remote_pgo = False
    # DDP would have each graph cut at its buckets.
    dynamo.optimize_ddp = False
    inductor.fx_graph_cache = inductor.fx_graph_remote_cache = False
    # Workers would outlive the job, and lose the type of a compiler's error.
    inductor.compile_threads = 1
    functorch = private_api("torch._functorch.config", _FEATURE)
    functorch.enable_autograd_cache = functorch.enable_remote_autograd_cache = False
    for name, value in _flatten(options.dynamo):
        _set_option(dynamo, "dynamo", name, value)
    for name, value in _flatten(options.inductor):
        _set_option(inductor, "inductor", name, value)


def skip_telemetry() -> None:
    """Spare the rest of this process work that changes no answer. A torch without it loses nothing."""
    for module, name, result in _TELEMETRY:
        if hasattr(sys.modules.get(module), name):
            setattr(sys.modules[module], name, lambda *_, _result=result, **__: _result)
    # Most of what a trace allocates lives to its end, so frequent collections find little.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def compiled(module: torch.nn.Module, backend: str | Callable[..., object]) -> Callable[..., object]:
    """Put the module under `torch.compile`, with nothing remembered from an earlier mode."""
    torch.compiler.reset()
    return torch.compile(module, backend=backend)


def _flatten(options: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in options.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _set_option(config: _ConfigModule, group: str, name: str, value: object) -> None:
    if not hasattr(config, name):
        message = f"emit_registry.{group}: {config.__name__} has no option '{name}'."
        if near := difflib.get_close_matches(name, sorted(config.get_config_copy()), n=1):
            message += f" Did you mean '{near[0]}'?"
        raise BadInput(message)
    if isinstance(getattr(config, name), bool) and not isinstance(value, bool | int | None):
        raise BadInput(f"emit_registry.{group}.{name}: expected true or false, not '{value}'")
    setattr(config, name, _as_declared(config, name, value, f"emit_registry.{group}.{name}"))


def _as_declared(config: _ConfigModule, name: str, value: object, key: str) -> object:
    """Give an option what YAML cannot spell: a set, and functions or classes for their dotted names."""
    declared = str(private_api(f"{config.__name__}:_config", _FEATURE)[name].value_type)
    takes_code = "Callable" in declared or "type[" in declared
    takes_text = re.search(r"[\[ ]str\b", declared) is not None

    def resolve(item: object) -> object:
        if not takes_code or not isinstance(item, str) or (takes_text and "." not in item):
            return item
        found = load(item if "." in item else f"builtins.{item}", key)
        if not callable(found):
            raise BadInput(f"{key}: {item} is not a function or a class")
        return found

    current = getattr(config, name)
    if isinstance(value, list):
        items = [resolve(item) for item in value]
    elif isinstance(value, str) and takes_code and isinstance(current, set | list):
        items = [resolve(value)]
    else:
        return resolve(value)
    return set(items) if isinstance(current, set) else items
