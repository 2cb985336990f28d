"""The one module that reaches into Hydra's internals.

`hydra.main` would compose every config twice, overwrite an existing run and exit on its own terms.
`hydra.compose` cannot sweep, and takes its search path from global state that a calling app may own.
"""

from __future__ import annotations

import copy
import logging
from typing import Any, Protocol, runtime_checkable

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn
from hydra.plugins.config_source import ConfigSource
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict


class Completion(Protocol):
    """Steps that are added to each composition, wherever Hydra starts one: in a launcher's worker too."""

    def fill(self, config: DictConfig) -> None:
        """Change the config once its files are merged, and before any override is applied."""

    def further_overrides(self, config: DictConfig) -> list[str]:
        """List the overrides with which a composed config must be composed again, if any."""


@runtime_checkable
class FallbackSource(Protocol):
    """A config source that stands first, but has some configs that every later source comes before."""

    def is_fallback(self, config_path: str) -> bool:
        """Say whether a config is one of those."""


class _Repository(ConfigRepository):
    def __deepcopy__(self, memo: object) -> _Repository:
        """Hydra copies its repository for each job, with every schema in it, but replaces only its list."""
        return copy.copy(self)

    def _find_object_source(self, config_path: str, object_type: ObjectType | None) -> ConfigSource | None:
        first = super()._find_object_source(config_path, object_type)
        if object_type != ObjectType.CONFIG or not _is_fallback(first, config_path):
            return first
        others = (source for source in self.sources if source is not first)
        return next((source for source in others if source.is_config(config_path)), first)


def _is_fallback(source: object, config_path: str) -> bool:
    return isinstance(source, FallbackSource) and source.is_fallback(config_path)


class _CompletingLoader(ConfigLoaderImpl):
    def __init__(self, address: str, completion: Completion) -> None:
        search_path = create_config_search_path(address)
        super().__init__(search_path)
        self.repository = _Repository(search_path)
        self._completion = completion

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        options = (run_mode, from_shell, validate_sweep_overrides)
        config = super().load_configuration(config_name, overrides, *options)
        further = self._completion.further_overrides(config)
        if not further:
            return config
        again = super().load_configuration(config_name, [*overrides, *further], *options)
        # The record is of what the user typed.
        again.hydra.overrides = config.hydra.overrides
        with open_dict(again.hydra):
            for group, chosen in config.hydra.runtime.choices.items():
                if chosen is not None:
                    again.hydra.runtime.choices[group] = chosen
        again.hydra.job.override_dirname = config.hydra.job.override_dirname
        return again

    def _compose_config_from_defaults_list(self, *arguments: Any, **options: Any) -> DictConfig:
        config = super()._compose_config_from_defaults_list(*arguments, **options)
        self._completion.fill(config)
        return config


class HydraApp:
    """What `hydra.main` does for an app, step by step."""

    def __init__(self, address: str, config_name: str, completion: Completion) -> None:
        self.loader: ConfigLoader = _CompletingLoader(address, completion)
        self._hydra = Hydra("torchkiln", self.loader)
        self._config_name = config_name

    def context(self, config: DictConfig) -> HydraContext:
        """Make what jobs and launchers are given, with the config's callbacks."""
        return HydraContext(self.loader, Callbacks(config))

    def show_config(self, overrides: list[str], part: str, package: str | None, resolve: bool) -> None:
        """Print what `--cfg` prints."""
        self._hydra.show_cfg(self._config_name, overrides, part, package, resolve)

    def show_info(self, topic: str, overrides: list[str]) -> None:
        """Print what `--info` prints."""
        # Hydra prints it through the root logger, and would leave that at DEBUG for the caller.
        root = logging.getLogger()
        level, handlers = root.level, root.handlers[:]
        try:
            self._hydra.show_info(topic, self._config_name, overrides)
        finally:
            root.handlers[:] = handlers
            root.setLevel(level)

    def complete_shell(self, request: list[str]) -> None:
        """Print what `--shell-completion` prints."""
        self._hydra.shell_completion(self._config_name, request)


def sweep_jobs(overrides: list[Override]) -> list[list[str]]:
    """List the overrides of each job, as Hydra's basic sweeper would."""
    return BasicSweeper.split_arguments(overrides, None)[0]


def job_value(returned: JobReturn) -> Any:
    """Return a job's value, or raise its error. `return_value` would first print its overrides' secrets."""
    value = returned._return_value
    if isinstance(value, BaseException):
        raise value
    return value


def header_of(text: str) -> dict[str, str | None]:
    """Read a config's `# @package` line."""
    return ConfigSource._get_header_dict(text)
