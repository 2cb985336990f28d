"""The `StageContext` that stages are given."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from ..errors import KilnError
from ..files import Project
from ..formats.codec import dump, restore
from ..formats.request import Request, answer_type
from ..probe.interpreter import Interpreter
from ..stages import Variant
from .cache.keys import environment_key
from .cache.lookup import Cache
from .config.schema import Config
from .extensions import Step
from .session import Session, warm_probe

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


@dataclass
class Finished:
    """What an earlier stage left."""

    kind: type | None
    data: Any
    """Its result as it was stored, so that a cached run and a built one cannot differ."""
    digest: str


@dataclass
class Workplace:
    """What the stages of one run share."""

    config: Config
    project: Project
    python: Interpreter
    cache: Cache
    folder: Path
    log: Callable[[str], None]
    finished: dict[str, Finished] = field(default_factory=dict)

    @classmethod
    def open(
        cls, config: Config, root: Path, folder: Path, session: Session, log: Callable[[str], None]
    ) -> Workplace:
        project = Project(root, config.variant.sources)
        python = session.interpreter(config.python)
        store = session.store(project.resolve(config.cache_dir))
        key = environment_key(root, python, session.interpreter(None))
        cache = Cache(store, project, key, enabled=config.cache, run_folder=folder)
        return cls(config, project, python, cache, folder, log)

    def value(self, key: str) -> Any:
        try:
            return functools.reduce(_child, key.split("."), self.config)
        except (AttributeError, KeyError):
            raise KilnError(f"a stage reads '{key}', which is not in the configuration") from None


def _child(holder: Any, name: str) -> Any:
    return holder[name] if isinstance(holder, dict) else getattr(holder, name)


class Context:
    def __init__(self, step: Step, place: Workplace, work: Path, progress: Callable[[str], None]) -> None:
        self._step, self._place = step, place
        self.progress = progress
        self.project, self.python = place.project, place.python
        self.out, self.scratch = work / "out", work / "scratch"
        self.variant = cast(Variant, _DeclaredKeys(self))
        self.out.mkdir(parents=True)
        self.scratch.mkdir()

    def setting(self, key: str) -> Any:
        declared = (*self._step.stage.reads, self._step.name)
        if not any(key == each or key.startswith(f"{each}.") for each in declared):
            raise self._undeclared(key, "reads")
        return self._place.value(key)

    def result(self, kind: type[T]) -> T | None:
        for name, earlier in self._place.finished.items():
            if earlier.kind is kind and earlier.data is not None:
                self.folder(name)
                return restore(kind, earlier.data)
        return None

    def folder(self, stage: str) -> Path | None:
        if stage not in self._place.finished:
            return None
        if stage not in self._step.stage.uses:
            raise self._undeclared(stage, "uses")
        return self._place.folder / stage

    def import_roots(self) -> list[Path]:
        return list(dict.fromkeys([*self.project.source_roots(), *map(Path, self.python.path)]))

    def ask(self, request: Request[T], *, overlay: Path | None = None) -> T:
        return restore(answer_type(type(request)), self.probe(request.job, dump(request), overlay=overlay))

    def probe(self, job: str, request: Mapping[str, Any], *, overlay: Path | None = None) -> Any:
        from ..patches.applying.journal import originals

        config = self._place.config
        shipped = "model" in request and (config.variant.model.factory or "").startswith(_SHIPPED_FACTORY)
        return warm_probe(config.python).call(
            job,
            request,
            roots=self.project.source_roots(),
            cwd=self.project.root,
            overlay=overlay,
            substitutes={path: saved for path, saved in originals(self.project.root).items() if saved},
            preload=[*(_TRANSFORMERS if shipped else ()), *config.probe.preload],
            timeout=config.probe.timeout,
            bytecode=self._place.cache.store.folder / "bytecode" if config.cache else None,
            log=self._place.log,
        )

    def memo(self, name: str, key: Any, compute: Callable[[], Any], *, always: bool = False) -> Any:
        return self._place.cache.memo(name, [key, list(self.project.sources)], compute, always=always)

    def _undeclared(self, what: str, attribute: str) -> KilnError:
        stage = self._step.stage.__name__
        return KilnError(f"{stage} reads '{what}' without declaring it. Add it to {stage}.{attribute}.")


class _DeclaredKeys:
    """The variant, as far as the stage declared it: the cache knows of nothing else."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        if name not in Variant.__dataclass_fields__:
            raise AttributeError(f"a variant has no '{name}'")
        return self._context.setting(f"variant.{name}")
