"""The `StageContext` that stages are given."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from ..errors import KilnError
from ..formats.codec import restore
from ..formats.probe import AcceleratorRequest
from ..formats.request import ModelRequest, Request
from ..probe.client import Probe
from ..probe.pending import Pending
from ..stages import Variant
from .cache.machine import usable_cores
from .session import warm_probe
from .stage_loader import LoadedStage
from .state import RunState

T = TypeVar("T")

# The shipped factory imports these whatever it builds, and they run no operator.
_SHIPPED_FACTORY = "torchkiln_models.hf."
_TRANSFORMERS = (
    "transformers.modeling_utils",
    "transformers.models.auto.modeling_auto",
    "transformers.modeling_layers",
    "transformers.masking_utils",
    "transformers.generation.utils",
)


class CheckedContext:
    """A `StageContext`, whose methods that protocol describes. It holds the stage to what it declares."""

    def __init__(
        self, stage: LoadedStage, state: RunState, work: Path, progress: Callable[[str], None]
    ) -> None:
        self._stage = stage
        self._state = state
        self.progress = progress
        self.project = state.project
        self.python = state.python
        self.stages = state.order_seen_by(stage)
        self.variant = cast(Variant, _DeclaredKeys(self))
        self.out = work / "out"
        self.scratch = work / "scratch"
        self.out.mkdir(parents=True)
        self.scratch.mkdir()

    def setting(self, key: str) -> Any:
        declared = (*self._stage.cls.reads, self._stage.name)
        if not any(key == name or key.startswith(f"{name}.") for name in declared):
            raise self._undeclared(key, "reads")
        return self._state.value(key)

    def result(self, kind: type[T]) -> T | None:
        for name, earlier in self._state.outputs.items():
            if earlier.result_type is kind and earlier.result is not None:
                self._check_used(name)
                return restore(kind, earlier.result)
        return None

    def folder(self, stage: str) -> Path | None:
        if stage not in self._state.outputs:
            return None
        self._check_used(stage)
        return self._state.folder / stage

    def import_roots(self) -> list[Path]:
        return list(dict.fromkeys([*self.project.source_roots(), *map(Path, self.python.path)]))

    def ask(self, request: Request[T], *, overlay: Path | None = None) -> T:
        return self._begin(request, overlay, at_once=1).result()

    def begin(self, request: Request[T], *, overlay: Path | None = None) -> Pending[T]:
        return self._begin(request, overlay, at_once=self._jobs_at_once)

    def probe(self, job: str, request: Mapping[str, Any], *, overlay: Path | None = None) -> Any:
        return self._probe.call(job, request, **self._options(overlay, has_model="model" in request))

    def end_jobs(self) -> None:
        """End the jobs that the stage has begun and not waited for."""
        self._probe.end_jobs()

    @property
    def _probe(self) -> Probe:
        return warm_probe(self._state.config.python)

    @functools.cached_property
    def _jobs_at_once(self) -> int:
        config = self._state.config
        model = config.variant.model
        if config.probe.jobs is not None:
            return config.probe.jobs
        # Two runs of a command would share its files and ports, and two models an accelerator's memory.
        if model.command:
            return 1
        if model.fake or (model.device or "").partition(":")[0] in ("cpu", "meta"):
            return usable_cores()
        if model.device is not None or self.ask(AcceleratorRequest()):
            return 1
        return usable_cores()

    def _begin(self, request: Request[T], overlay: Path | None, *, at_once: int) -> Pending[T]:
        options = self._options(overlay, has_model=isinstance(request, ModelRequest))
        return self._probe.begin(request, starts_bare=request.starts_bare, at_once=at_once, **options)

    def _options(self, overlay: Path | None, *, has_model: bool) -> dict[str, Any]:
        from ..patches.deployment.journal import originals

        config = self._state.config
        preload = list(config.probe.preload)
        if has_model and (config.variant.model.factory or "").startswith(_SHIPPED_FACTORY):
            preload[:0] = _TRANSFORMERS
        return {
            "roots": self.project.source_roots(),
            "stubs": config.variant.stubs,
            "cwd": self.project.root,
            "overlay": overlay,
            "substitutes": {path: saved for path, saved in originals(self.project.root).items() if saved},
            "preload": preload,
            "timeout": config.probe.timeout,
            "bytecode": self._state.cache.store.folder / "bytecode" if config.cache else None,
            "log": self._state.log,
        }

    def memo(self, name: str, key: Any, compute: Callable[[], Any], *, always: bool = False) -> Any:
        imports_from = [list(self.project.sources), self._state.config.variant.stubs]
        return self._state.cache.memo(name, [key, *imports_from], compute, always=always)

    def _check_used(self, stage: str) -> None:
        if stage not in self._stage.cls.uses:
            raise self._undeclared(stage, "uses")

    def _undeclared(self, what: str, attribute: str) -> KilnError:
        stage = self._stage.cls.__name__
        return KilnError(f"{stage} reads '{what}' without declaring it. Add it to {stage}.{attribute}.")


class _DeclaredKeys:
    """The variant, as far as the stage declared it: the cache knows of nothing else."""

    def __init__(self, context: CheckedContext) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        if name not in Variant.__dataclass_fields__:
            raise AttributeError(f"a variant has no '{name}'")
        return self._context.setting(f"variant.{name}")
