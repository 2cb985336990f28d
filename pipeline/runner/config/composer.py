"""The one module that reaches into Hydra's internals.

`hydra.main` would compose every config twice, overwrite an existing run and exit on its own terms.
"""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra.version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ValueType
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ...errors import InputError, Problem, suggest
from . import overrides as spelling
from .documents import BUILTIN_CONF, groups_in
from .schema import Config
from .source import ConfFolders

_LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_slurm": "submitit", "submitit_local": "submitit"}


class _SharedSources(ConfigRepository):
    """Hydra copies its repository for each job, with every schema in it, but replaces only its list."""

    def __deepcopy__(self, memo: object) -> _SharedSources:
        return copy.copy(self)


class Composer:
    """Composes configurations for the project at `root`."""

    def __init__(self, root: Path, name: str = "config", extra_folder: Path | None = None) -> None:
        hydra.version.setbase("1.3")
        OmegaConf.register_new_resolver("run_id", lambda: os.urandom(3).hex(), use_cache=True, replace=True)
        ConfigStore.instance().store(name="torchkiln_schema", node=Config, provider="torchkiln")
        Plugins.instance().register(ConfFolders)
        self.name = name
        self.folders = [folder for folder in (extra_folder, root / "conf", BUILTIN_CONF) if folder]
        search_path = create_config_search_path(ConfFolders.address(self.folders, name))
        loader = ConfigLoaderImpl(search_path)
        loader.repository = _SharedSources(search_path)
        self.hydra = Hydra("torchkiln", loader)

    def normalise(self, overrides: list[str], *, sweep: bool) -> list[str]:
        groups = {name for folder in self.folders for name in groups_in(folder)}
        return spelling.normalise(overrides, groups, sweep=sweep)

    def compose(self, overrides: list[str], *, sweep: bool = False) -> DictConfig:
        mode = RunMode.MULTIRUN if sweep else RunMode.RUN
        with composition_errors():
            config = self.hydra.config_loader.load_configuration(self.name, overrides, mode)
            config.hydra.mode = RunMode.MULTIRUN if sweep else config.hydra.mode or mode
        if config.hydra.output_subdir is not None:
            raise InputError("hydra.output_subdir cannot be set: torchkiln writes .hydra/, without secrets")
        return config

    def compose_job(self, sweep: DictConfig, overrides: list[str], number: int) -> DictConfig:
        with composition_errors():
            config = self.hydra.config_loader.load_sweep_config(sweep, overrides)
            config.hydra.job.id, config.hydra.job.num = str(number), number
        return config

    def expand(self, sweep: DictConfig) -> list[list[str]]:
        """The overrides of each job of a sweep."""
        if not sweep.hydra.sweeper._target_.endswith("BasicSweeper"):
            raise InputError("hydra/sweeper: only Hydra's basic sweeper applies, as a build has no objective")
        with hydra_errors():
            listed = [f"{key}={value}" for key, value in (sweep.hydra.sweeper.params or {}).items()]
            arguments = [*self.normalise(listed, sweep=True), *raw_data(sweep.hydra.overrides.task)]
            parser = OverridesParser.create(self.hydra.config_loader)
            parsed = parser.parse_overrides(arguments)
            jobs = BasicSweeper.split_arguments(parsed, None)[0]
            # Hydra leaves the matches of a glob unquoted, and then fails to read `3.10` or `größe`.
            respelt = {
                f"{key}={written}": f"{key}={spelling.option(str(name))}"
                for each in parsed
                if each.value_type == ValueType.GLOB_CHOICE_SWEEP
                for key in [each.get_key_element()]
                for written, name in zip(each.sweep_string_iterator(), each.sweep_iterator(), strict=True)
            }
            return [[respelt.get(each, each) for each in job] for job in jobs]

    def show_info(self, topic: str, overrides: list[str]) -> None:
        """Hydra prints this through the root logger, and would leave it at DEBUG for the caller."""
        root = logging.getLogger()
        level, handlers = root.level, root.handlers[:]
        try:
            self.hydra.show_info(topic, self.name, overrides)
        finally:
            root.handlers[:] = handlers
            root.setLevel(level)

    def context(self, config: DictConfig) -> HydraContext:
        with hydra_errors():
            return HydraContext(self.hydra.config_loader, Callbacks(config))

    def launcher(self, config: DictConfig, context: HydraContext, task: Callable[[Any], Any]) -> Any:
        with hydra_errors():
            return Plugins.instance().instantiate_launcher(context, task, config)


def job_value(returned: Any) -> Any:
    """`JobReturn.return_value` would print the overrides, secrets and all, before it raises."""
    value = returned._return_value
    if isinstance(value, BaseException):
        raise value
    return value


def literal(text: str) -> str:
    """Text that OmegaConf will not read as an interpolation."""
    return text.replace("${", "\\${")


def raw_data(node: Any) -> Any:
    """Plain data, with interpolations as they were written."""
    return OmegaConf.to_container(node, enum_to_str=True)


def resolved_data(config: DictConfig) -> dict[str, Any]:
    """The job's own keys, resolved."""
    with hydra_errors():
        keys = [str(key) for key in config if key != "hydra"]
        values = {key: config[key] for key in keys}
        return {
            key: OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
            if OmegaConf.is_config(value)
            else value
            for key, value in values.items()
        }


@contextmanager
def as_current(config: DictConfig) -> Iterator[None]:
    """Let `${hydra:...}` resolve outside a job."""
    before = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(config)
    try:
        with hydra_errors():
            yield
    finally:
        HydraConfig.instance().cfg = before
        OmegaConf.set_readonly(config.hydra, False)


@contextmanager
def composition_errors() -> Iterator[None]:
    """While it composes, Hydra also meets bad input with Python's own exceptions."""
    try:
        with hydra_errors():
            yield
    except RecursionError:
        raise InputError("defaults: the configs include each other without end") from None
    except KeyError as error:
        raise InputError(f"hydra.job.env_copy: the variable {error} is not set") from None
    except ValueError as error:
        raise InputError(_describe(error)) from None


@contextmanager
def hydra_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        raise InputError(_missing(error)) from None
    except OverrideParseException as error:
        fix = "Put the value in quotes that the shell leaves alone: \"key='value'\"."
        raise InputError(Problem(f"the override '{error.override}' cannot be read", fix=fix)) from None
    except (HydraException, OmegaConfBaseException) as error:
        causes = [each for each in (error, error.__cause__) if each is not None and str(each)]
        raise InputError(": ".join(map(_describe, causes))) from None


def _missing(error: MissingConfigException) -> Problem:
    group, _, option = (error.missing_cfg_file or "").rpartition("/")
    if group == "hydra/launcher" and option in _LAUNCHER_EXTRAS:
        return Problem(
            f"the launcher '{option}' is not installed",
            fix=f"Install torchkiln's `{_LAUNCHER_EXTRAS[option]}` extra.",
        )
    what = f"{group} config".strip()
    if group.partition("/")[0] == "variant":
        what, option = "variant", f"{group}/{option}".removeprefix("variant/")
    fix = suggest(option, error.options or ()) or f"Write it as conf/{error.missing_cfg_file}.yaml."
    return Problem(f"there is no {what} '{option}'", fix=fix)


def _describe(error: BaseException) -> str:
    if isinstance(error, OmegaConfBaseException):
        message = str(error).splitlines()[0]
        return f"{error.full_key}: {message}" if error.full_key else message
    return " ".join(str(error).split("    full_key:")[0].split())
