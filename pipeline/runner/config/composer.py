"""Compose a project's configuration with Hydra, for a run or for the jobs of a sweep."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra.version
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ValueType
from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from ...errors import InputError
from . import documents
from .completion import StageDefaults
from .hydra_errors import composition_errors, hydra_errors
from .hydra_internals import HydraApp, sweep_jobs
from .overrides import OverrideChecker, option
from .primary import BASE, PrimaryConfig
from .schema import Config
from .source import ConfFolders
from .stage_groups import StageGroups, builtin_groups
from .values import raw_data


class Composer:
    """Composes configurations for the project at `root`, starting from the config called `name`."""

    def __init__(self, root: Path, name: str = "config", extra_folder: Path | None = None) -> None:
        hydra.version.setbase("1.3")
        OmegaConf.register_new_resolver("run_id", lambda: os.urandom(3).hex(), use_cache=True, replace=True)
        ConfigStore.instance().store(name="torchkiln_schema", node=_open_schema(), provider="torchkiln")
        Plugins.instance().register(ConfFolders)
        self.name = name
        folders = [root / "conf", documents.BUILTIN_CONF]
        if extra_folder is not None:
            folders.insert(0, extra_folder)
        groups = StageGroups(folders)
        primary = PrimaryConfig.find(folders, name)
        self._overrides = OverrideChecker(folders, groups, primary)
        # A saved config is whole: nothing of today's project is laid under it.
        defaults = StageDefaults(builtin_groups() if primary.is_saved else groups)
        self.app = HydraApp(ConfFolders.address(folders, name), name, defaults)

    def normalise(self, overrides: list[str], *, sweep: bool) -> list[str]:
        """Check overrides as people type them, and spell them as Hydra's grammar needs."""
        return self._overrides.normalise(overrides, sweep=sweep)

    def compose(self, overrides: list[str], *, sweep: bool = False) -> DictConfig:
        """Compose the config of a run, or that of a sweep as a whole."""
        mode = RunMode.MULTIRUN if sweep else RunMode.RUN
        with composition_errors():
            config = self.app.loader.load_configuration(self.name, overrides, mode)
            if sweep or config.hydra.mode is None:
                config.hydra.mode = mode
        if config.hydra.output_subdir is not None:
            raise InputError("hydra.output_subdir cannot be set: torchkiln writes .hydra/, without secrets")
        return config

    def compose_job(self, sweep: DictConfig, overrides: list[str], number: int) -> DictConfig:
        """Compose the config of one job of a sweep."""
        with composition_errors():
            config = self.app.loader.load_sweep_config(sweep, overrides)
            config.hydra.job.id, config.hydra.job.num = str(number), number
        return config

    def expand(self, sweep: DictConfig) -> list[list[str]]:
        """List the overrides of each job of a sweep."""
        if not sweep.hydra.sweeper._target_.endswith("BasicSweeper"):
            raise InputError("hydra/sweeper: only Hydra's basic sweeper applies, as a build has no objective")
        with hydra_errors():
            listed = [f"{key}={value}" for key, value in (sweep.hydra.sweeper.params or {}).items()]
            arguments = [*self.normalise(listed, sweep=True), *raw_data(sweep.hydra.overrides.task)]
            parsed = OverridesParser.create(self.app.loader).parse_overrides(arguments)
            # Hydra leaves the matches of a glob unquoted, and then fails to read `3.10` or `größe`.
            respelt = {}
            for override in parsed:
                if override.value_type == ValueType.GLOB_CHOICE_SWEEP:
                    key = override.get_key_element()
                    matches = zip(override.sweep_string_iterator(), override.sweep_iterator(), strict=True)
                    for written, name in matches:
                        respelt[f"{key}={written}"] = f"{key}={option(str(name))}"
            return [[respelt.get(text, text) for text in job] for job in sweep_jobs(parsed)]

    def context(self, config: DictConfig) -> HydraContext:
        """Make what Hydra gives its jobs and launchers."""
        with hydra_errors():
            return self.app.context(config)

    def launcher(self, config: DictConfig, context: HydraContext, task: Callable[[Any], Any]) -> Launcher:
        """Make the launcher that the config chooses."""
        with hydra_errors():
            return Plugins.instance().instantiate_launcher(context, task, config)


def _open_schema() -> DictConfig:
    """The typed keys, with room beside them for the stages."""
    schema: DictConfig = OmegaConf.structured(Config)
    # For a project that has a base of its own, without the list.
    schema.stages = list(documents.read(documents.BUILTIN_CONF / f"{BASE}.yaml").data["stages"])
    OmegaConf.set_struct(schema, False)
    return schema
