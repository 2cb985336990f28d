"""Give each stage of a config its class and its defaults, while Hydra composes it."""

from __future__ import annotations

from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from .schema import TARGET, is_stage_key
from .stage_groups import StageGroups, builtin_groups
from .values import raw_data


class StageDefaults:
    """The two steps that torchkiln adds to Hydra's composition."""

    def __init__(self, groups: StageGroups) -> None:
        self._groups = groups
        self._builtin = builtin_groups()

    def fill(self, config: DictConfig) -> None:
        """Lay each stage's keys over its defaults, once the files are merged and before any override."""
        for name in self._groups.names:
            if name in self._groups.project_names and name not in config:
                continue
            keys = raw_data(config[name]) if name in config else {}
            if TARGET not in keys:
                defaults = self._groups.default_keys(name)
            elif keys[TARGET] == self._builtin.default_keys(name).get(TARGET):
                defaults = self._builtin.default_keys(name)
            else:
                continue
            if _lacks_any(keys, defaults):
                with open_dict(config):
                    config[name] = OmegaConf.merge(defaults, keys)

    def further_overrides(self, config: DictConfig) -> list[str]:
        """Choose `default` for each of the project's stages that is in use, and has no option yet.

        They join only then, since `conf/` may also hold the groups of another Hydra app.
        """
        try:
            used = [*config.stages, *config]
        except OmegaConfBaseException:
            # It is reported when the config is resolved.
            return []
        overrides = []
        for name in dict.fromkeys(used):
            if not is_stage_key(name) or name in config.extra_stages:
                continue
            target = OmegaConf.select(config, f"{name}.{TARGET}") if name in config else None
            if target is None:
                self._groups.refuse_broken(name)
            if name not in self._groups.project_names or config.hydra.runtime.choices.get(name):
                continue
            if target in (None, self._groups.default_keys(name)[TARGET]):
                overrides.append(f"{name}=default")
        return overrides


def _lacks_any(keys: Any, defaults: dict[str, Any]) -> bool:
    if not isinstance(keys, dict):
        return False
    return any(
        key not in keys or (isinstance(value, dict) and _lacks_any(keys[key], value))
        for key, value in defaults.items()
    )
