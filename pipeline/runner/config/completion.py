"""Give each stage of a config its class and its defaults, while Hydra composes it."""

from __future__ import annotations

from typing import Any

from omegaconf import Container, DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from .overrides import option
from .schema import TARGET, is_stage_key, target_of
from .stage_groups import StageGroups, builtin_class, builtin_groups
from .values import raw_data


class StageDefaults:
    """The two steps that torchkiln adds to Hydra's composition."""

    def __init__(self, groups: StageGroups) -> None:
        self._groups = groups
        self._builtin = builtin_groups()
        self._typed_keys: dict[tuple[type, str], Container] = {}

    def fill(self, config: DictConfig) -> None:
        """Lay the keys of each built-in class over its shipped `default.yaml`, and give them their types.

        As a layer among the others, that file would reset whatever had been merged before it.
        """
        for name in dict.fromkeys([*self._builtin.names, *filter(is_stage_key, config)]):
            keys = raw_data(config[name]) if name in config else {}
            if TARGET not in keys and self._groups.has_own_class(name):
                continue
            shipped = self._builtin.default_keys(name)
            if target_of(keys) in (None, target_of(shipped)):
                keys = _laid_over(shipped, keys)
            if builtin := builtin_class(target_of(keys)):
                with open_dict(config):
                    config[name] = self._typed(builtin.settings_type, keys)

    def further_overrides(self, config: DictConfig) -> list[str]:
        """Put `default` under each of the project's stages that is in use, and names no class yet.

        A group joins only then, since `conf/` may also hold those of another Hydra app.
        """
        try:
            used = [*config.stages, *config]
        except OmegaConfBaseException:
            # It is reported when the config is resolved.
            return []
        overrides = []
        for name in dict.fromkeys(filter(is_stage_key, used)):
            if name in config.extra_stages or OmegaConf.select(config, f"{name}.{TARGET}"):
                continue
            self._groups.refuse_broken(name)
            if self._groups.has_own_class(name):
                chosen = config.hydra.runtime.choices.get(name)
                overrides.append(f"{name}=[default,{option(chosen)}]" if chosen else f"{name}=default")
        return overrides

    def _typed(self, settings_type: type, keys: dict[str, Any]) -> Container:
        """Type a stage's keys, once for the jobs of a sweep that share them. Each job gets a copy."""
        identity = (settings_type, repr(keys))
        if identity not in self._typed_keys:
            typed = OmegaConf.structured(settings_type)
            OmegaConf.set_struct(typed, False)
            self._typed_keys[identity] = OmegaConf.merge({TARGET: None}, typed, keys)
        return self._typed_keys[identity]


def _laid_over(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    merged = base | layer
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _laid_over(base[key], value)
    return merged
