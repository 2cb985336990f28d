"""Plain data in and out of OmegaConf's configs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from .hydra_errors import hydra_errors


def literal(text: str) -> str:
    """Escape text, so that OmegaConf reads no interpolation in it."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def raw_data(node: Any) -> Any:
    """Turn a config into plain data, with interpolations as they were written."""
    return OmegaConf.to_container(node, enum_to_str=True)


def resolved_data(config: DictConfig) -> dict[str, Any]:
    """Resolve the job's own keys, which are all but `hydra`."""
    data = {}
    with hydra_errors():
        for key in config:
            if key == "hydra":
                continue
            value = config[key]
            if OmegaConf.is_config(value):
                value = OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
            data[str(key)] = value
    return data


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
