"""What the stages of one run share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import KilnError
from ..files import Project
from ..probe.interpreter import Interpreter
from .cache.keys import environment_key
from .cache.lookup import Cache
from .cache.store import Store
from .config.pipeline import Pipeline
from .config.schema import is_stage_key
from .session import Session
from .stage_loader import LoadedStage, StageLoader


@dataclass
class StageOutput:
    """What an earlier stage left."""

    result_type: type | None
    result: Any
    """As JSON, the way the cache stores it, so that a cached run and a built one cannot differ."""
    digest: str


@dataclass
class RunState:
    """The configuration, the places and the earlier results of one run."""

    config: Pipeline
    project: Project
    python: Interpreter
    cache: Cache
    stages: StageLoader
    folder: Path
    log: Callable[[str], None] | None
    """Takes what the model prints."""
    outputs: dict[str, StageOutput] = field(default_factory=dict)
    finished: Store | None = None
    """Under a scheduler: the run's own stages, kept for a later attempt whatever `cache` says."""

    def value(self, key: str) -> Any:
        """Look up a dotted key of the configuration. A stage's keys come from its typed settings."""
        first, *rest = key.split(".")
        try:
            value = self.stages.load(first).settings if is_stage_key(first) else getattr(self.config, first)
            for name in rest:
                value = value[name] if isinstance(value, dict) else getattr(value, name)
        except (AttributeError, KeyError):
            raise KilnError(f"a stage reads '{key}', which is not in the configuration") from None
        return value

    def order_seen_by(self, stage: LoadedStage) -> tuple[str, ...]:
        """List a stage and those in its `reads_order_of`, in the order of this run."""
        return tuple(name for name in self.config.stages if name in (stage.name, *stage.cls.reads_order_of))


@contextmanager
def open_state(
    config: Pipeline, root: Path, folder: Path, session: Session, log: Callable[[str], None] | None = None
) -> Iterator[RunState]:
    """Set up a run of the project at `root`, whose files go into `folder`."""
    project = Project(root, config.variant.sources)
    python = session.interpreter(config.python)
    store = session.store(project.resolve(config.cache_dir))
    key = environment_key(root, python, session.interpreter(None))
    cache = Cache(store, project, key, enabled=config.cache, run_folder=folder)
    with StageLoader(config, project) as stages:
        yield RunState(config, project, python, cache, stages, folder, log)
