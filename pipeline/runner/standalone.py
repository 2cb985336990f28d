"""A stage's context outside any run, for commands that need a variant but make no run folder."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..stages import StageContext
from .config.composer import Composer
from .config.pipeline import Pipeline, check_config
from .context import CheckedContext
from .session import Session
from .state import open_state
from .task import preview


def load_config(overrides: list[str]) -> Pipeline:
    """Compose and check the configuration of the project in the working directory."""
    composer = Composer(Path.cwd())
    composed = composer.compose(composer.normalise(overrides, sweep=False))
    return check_config(preview(composed, Path.cwd()).config)


@contextmanager
def stage_context(overrides: list[str], name: str) -> Iterator[tuple[Any, StageContext]]:
    """Give the settings and the context that a stage would get if it ran first."""
    config = load_config(overrides)
    with (
        tempfile.TemporaryDirectory(prefix="torchkiln-") as scratch,
        open_state(config, Path.cwd(), Path(scratch), Session()) as state,
    ):
        stage = state.stages.load(name)
        yield stage.settings, CheckedContext(stage, state, Path(scratch), lambda _: None)
