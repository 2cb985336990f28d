"""A stage's context outside any run, for verbs that need a variant but make no run folder."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..stages import StageContext
from .config.composer import Composer
from .config.schema import BUILTIN_STAGES, Config, check_config
from .context import Context, Workplace
from .extensions import Step
from .session import Session
from .task import preview


def load_config(overrides: list[str]) -> Config:
    """The configuration of the project in the working directory."""
    composer = Composer(Path.cwd())
    composed = composer.compose(composer.normalise(overrides, sweep=False))
    return check_config(preview(composed, Path.cwd()).config)


@contextmanager
def stage_context(overrides: list[str], stage: str) -> Iterator[tuple[Any, StageContext]]:
    """The settings and context that a built-in stage would get if it ran first."""
    config = load_config(overrides)
    step = Step(stage, BUILTIN_STAGES[stage], getattr(config, stage))
    with tempfile.TemporaryDirectory(prefix="torchkiln-") as scratch:
        place = Workplace.open(config, Path.cwd(), Path(scratch), Session(), lambda _: None)
        yield step.settings, Context(step, place, Path(scratch), lambda _: None)
