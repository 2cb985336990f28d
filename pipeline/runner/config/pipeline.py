"""A resolved configuration, checked as far as it can be before any of the project's code is imported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError, Problem, suggest
from ...formats.model import Model
from ...schema import field_types, from_data
from ...stages import Stage
from .schema import TARGET, Config, is_stage_key, target_of
from .stage_groups import builtin_class, builtin_groups

# A stage's name becomes the name of its folder in the run.
_FACTORY_KEYS = ("args", "optimizer", "autocast", "device", "fake")
_TAKEN_FOLDERS = ("inputs",)


@dataclass
class StageConfig:
    """One stage as the configuration defines it."""

    target: str
    """The dotted name of its class."""
    values: dict[str, Any]
    """The other keys, for its `settings_type`."""
    key: str
    """Where in the configuration it stands."""
    target_key: str

    @property
    def builtin(self) -> type[Stage[Any, Any]] | None:
        return builtin_class(self.target)

    def settings(self, stage: type[Stage[Any, Any]], file: str | None = None) -> Any:
        """Fill the class's `settings_type`, or raise an `InputError` that names the keys at fault."""
        return from_data(stage.settings_type, self.values, file=file, key=self.key)


@dataclass(kw_only=True)
class Pipeline(Config):
    """The top-level keys, with every stage that is defined, whether `stages` lists it or not."""

    definitions: dict[str, StageConfig]


def check_config(data: Mapping[str, Any], file: str | None = None) -> Pipeline:
    """Check a resolved configuration, and raise an `InputError` with all that is wrong in it."""
    groups = {key: value for key, value in data.items() if is_stage_key(key) and target_of(value)}
    config = from_data(Config, _without(data, groups), file=file)
    problems = [*_check_names(config, groups, file), *_check_values(config, file)]
    if problems:
        raise InputError(*problems)
    definitions = {name: _definition(entry, name, TARGET) for name, entry in groups.items()}
    for name, entry in config.extra_stages.items():
        definitions[name] = _definition(entry, f"extra_stages.{name}", "stage")
    for name in groups:
        if builtin := definitions[name].builtin:
            definitions[name].settings(builtin, file)
    return Pipeline(**vars(config), definitions=definitions)


def with_builtin_stages(data: Mapping[str, Any]) -> dict[str, Any]:
    """Complete a saved configuration, in which a built-in stage may name no class or be absent."""
    groups = builtin_groups()
    completed = dict(data)
    for name in groups.names:
        keys = completed.get(name) or {}
        if isinstance(keys, dict) and TARGET not in keys:
            completed[name] = {TARGET: groups.default_keys(name)[TARGET], **keys}
    return completed


def _without(data: Mapping[str, Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key not in keys}


def _definition(entry: Mapping[str, Any], key: str, target_key: str) -> StageConfig:
    values = {name: value for name, value in entry.items() if name != target_key}
    return StageConfig(entry[target_key].strip(), values, key, f"{key}.{target_key}")


def _check_names(config: Config, groups: Mapping[str, Any], file: str | None) -> Iterator[Problem]:
    for name in groups:
        if not name.isidentifier() or name in _TAKEN_FOLDERS:
            yield Problem(f"'{name}' cannot name a stage", file, fix="Choose a new word.")
    for name, entry in config.extra_stages.items():
        if not name.isidentifier() or name in _TAKEN_FOLDERS or name in groups:
            yield Problem(f"extra_stages: '{name}' cannot name a stage", file, fix="Choose a new word.")
        elif not isinstance(entry, dict) or not isinstance(entry.get("stage"), str):
            fix = f"Write `{name}: {{stage: my_module.MyStage}}`."
            yield Problem(f"extra_stages.{name} names no class", file, fix=fix)
    known = [*groups, *config.extra_stages]
    for index, name in enumerate(config.stages):
        if name in config.stages[:index]:
            yield Problem(f"stages: '{name}' is listed twice", file)
        elif name not in known and name in field_types(Config):
            yield Problem(f"stages: '{name}' cannot name a stage", file, fix="Choose a new word.")
        elif name not in known:
            yield Problem(f"stages: there is no stage '{name}'", file, fix=suggest(name, known))
    if not config.stages:
        yield Problem("stages: the list is empty", file, fix=suggest("", known))


def _check_values(config: Config, file: str | None) -> Iterator[Problem]:
    yield from _check_model(config.variant.model, file)
    for name in config.variant.stubs:
        if not all(part.isidentifier() for part in name.split(".")):
            fix = "Spell it as `import` does, such as torch_npu."
            yield Problem(f"variant.stubs: '{name}' is not the name of a package", file, fix=fix)
    if config.probe.timeout is not None and not config.probe.timeout > 0:
        yield Problem("probe.timeout must be above zero, or null for no limit", file)
    if config.probe.jobs is not None and config.probe.jobs < 1:
        yield Problem("probe.jobs must be at least 1, or null", file)


def _check_model(model: Model, file: str | None) -> Iterator[Problem]:
    if model.steps is not None and model.steps < 1:
        yield Problem("variant.model.steps must be at least 1", file)
    if model.factory and not model.modes:
        yield Problem("variant.model.modes is empty", file, fix="List inference, training or both.")
    if model.factory and model.optimizer and "training" not in model.modes:
        fix = "Add training to variant.model.modes."
        yield Problem("variant.model.optimizer takes its step in training only", file, fix=fix)
    if model.factory and model.command:
        yield Problem("variant.model has a factory and a command", file, fix="Set one of them to null.")
    elif model.command:
        for key in _FACTORY_KEYS:
            if getattr(model, key):
                fix = "A command decides that itself."
                yield Problem(f"variant.model.{key} is for a factory, and not for a command", file, fix=fix)
