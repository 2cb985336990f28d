"""A transformers config from a model type, a local file or the hub, changed and cut to size."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformers import CONFIG_MAPPING, PreTrainedConfig

from .errors import BadArgument, did_you_mean, one_line

_DEPTH = re.compile(r"(num_|n_)?(hidden_|encoder_|decoder_)?layers?|depth")

_Settings = dict[str, Any]
"""The keys of a config, whose values may be any JSON."""


def load_config(name: str, overrides: _Settings, layers: int | None) -> PreTrainedConfig:
    """Read a config, apply the overrides, and cut each of its stacks to at most `layers`."""
    values = _read(name)
    kind = values.get("model_type")
    if not isinstance(kind, str) or kind not in CONFIG_MAPPING:
        message = f"'{name}' has the model_type {kind!r}, which this transformers does not know."
        raise BadArgument("config", message + did_you_mean(str(kind), CONFIG_MAPPING))
    # Made anew from the changed values, so that sizes derived from others, such as head_dim, follow them.
    if overrides:
        values = _overridden(values, overrides, CONFIG_MAPPING[kind], "overrides")
    config = _make(CONFIG_MAPPING[kind], values)
    parts = list(parts_of(config))
    if layers is not None:
        had_stack = [_cut(part, layers) for part in parts]
        if not any(had_stack):
            raise BadArgument(
                "layers", f"'{kind}' has no count of layers to cut. Set its sizes in `overrides`."
            )
    for part in parts:
        # A cache is of no use in one pass, and no exporter takes one as output.
        if hasattr(part, "use_cache") and "use_cache" not in overrides:
            part.use_cache = False
    return config


def _read(name: str) -> _Settings:
    path = Path(name).expanduser()
    if name in CONFIG_MAPPING:
        return {"model_type": name}
    if path.is_dir():
        return _read_file(path / "config.json")
    if path.exists() or path.suffix == ".json" or name.startswith((".", "/", "~")):
        return _read_file(path)
    if "/" not in name:
        hint = did_you_mean(name, CONFIG_MAPPING)
        raise BadArgument(
            "config", f"'{name}' is no model type, file, or hub name of the form owner/name.{hint}"
        )
    try:
        return dict(PreTrainedConfig.get_config_dict(name)[0])
    except OSError as error:
        reason = str(error).strip().splitlines()[0]
        raise BadArgument(
            "config", f"'{name}' is no file here, and the hub did not give it: {reason}"
        ) from None


def _read_file(path: Path) -> _Settings:
    try:
        # From bytes, json detects a byte order mark and UTF-16.
        values = json.loads(path.read_bytes(), object_hook=_special_float)
    except OSError as error:
        raise BadArgument("config", f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise BadArgument("config", f"{path} is not valid JSON: {error}.") from None
    if not isinstance(values, dict):
        raise BadArgument("config", f"{path} is not a transformers config: it holds no keys.")
    return values


def _special_float(value: _Settings) -> _Settings | float:
    """Read back infinity, which transformers saves as `{"__float__": "Infinity"}`."""
    if set(value) == {"__float__"}:
        return float(value["__float__"])
    return value


def _make(kind: type[PreTrainedConfig], values: _Settings) -> PreTrainedConfig:
    try:
        return kind.from_dict(copy.deepcopy(values))
    except Exception as error:  # noqa: BLE001 - its validators raise errors with no common base
        message = f"{kind.__name__} refuses these values: {one_line(error).rstrip('.')}."
        raise BadArgument("config", f"{message} Set others in `overrides`.") from None


def _overridden(values: _Settings, overrides: _Settings, kind: type[PreTrainedConfig], key: str) -> _Settings:
    """Apply overrides to a config's values. A config takes any key in silence, so each is checked."""
    base = _make(kind, values)
    result = dict(values)
    for name, value in overrides.items():
        own = kind.attribute_map.get(name, name)
        if not (hasattr(base, own) or own in values or own in ("rope_theta", "rope_scaling")):
            hint = did_you_mean(name, [*vars(base), *kind.attribute_map])
            raise BadArgument(key, f"{kind.__name__} has no setting '{name}'.{hint}")
        part = getattr(base, own, None)
        if isinstance(part, PreTrainedConfig) and isinstance(value, dict):
            given = values.get(own) or _differences(part)
            value = _overridden(given, value, type(part), f"{key}.{name}")
        result[own] = value
    return result


def _differences(config: PreTrainedConfig) -> _Settings:
    """Find what the parent config has set in this part of it."""
    defaults = type(config)().to_dict()
    changed = {name: value for name, value in config.to_dict().items() if value != defaults.get(name)}
    return {**changed, "model_type": config.model_type}


def parts_of(config: PreTrainedConfig) -> Iterator[PreTrainedConfig]:
    """Yield a config, and each config inside it."""
    yield config
    for value in vars(config).values():
        if isinstance(value, PreTrainedConfig):
            yield from parts_of(value)


def setting_of(config: PreTrainedConfig, *names: str, default: int | None = None) -> Any:
    """Read the first of the names that the config, or one of its parts, has."""
    usual = ("vision_config", "text_config", "audio_config", "encoder", "decoder")
    owners = [config, *filter(None, (getattr(config, part, None) for part in usual)), *parts_of(config)]
    for name in names:
        for owner in owners:
            value = getattr(owner, name, None)
            if value is not None:
                return value
    return default


def _cut(config: PreTrainedConfig, layers: int) -> bool:
    """Shorten each stack, and the lists that hold a value per layer. False if there is no stack."""
    values = vars(config)
    depths = {name: value for name, value in values.items() if _DEPTH.fullmatch(name) and type(value) is int}
    for name, value in list(values.items()):
        if name in depths:
            values[name] = min(value, layers)
        elif name == "depths" and isinstance(value, list | tuple):
            values[name] = [min(depth, layers) for depth in value]
        elif isinstance(value, list | tuple) and "layer" in name and len(value) in depths.values():
            values[name] = value[:layers]
    return bool(depths) or "depths" in values
