"""Keep the values of keys that look like secrets off the disk."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_ALWAYS = re.compile(
    r"(secret|password|passwd|passphrase|credential)s?|(api|access|auth|private|secret)(key|token)s?"
)
_KINDS_OF_KEY = {
    "api",
    "access",
    "private",
    "auth",
    "license",
    "licence",
    "signing",
    "encryption",
    "ssh",
    "wandb",
    "hf",
    "openai",
    "aws",
    "client",
    "account",
}
# To a language model, most tokens are not secrets.
_VOCABULARY = {
    "pad",
    "eos",
    "bos",
    "unk",
    "sep",
    "cls",
    "mask",
    "start",
    "end",
    "stop",
    "image",
    "video",
    "audio",
    "per",
}
_FROM_ENVIRONMENT = re.compile(r"\$\{oc\.env:\s*(\w+)\s*(,.*)?\}")
_SHORTEST_TO_SEARCH = 6


def looks_secret(key: str, value: Any) -> bool:
    """Say whether a key's name marks its value as a secret."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower())
    if value is None or value == "" or isinstance(value, bool | dict | list) or not words:
        return False
    if any(map(_ALWAYS.fullmatch, words)):
        return True
    before = words[-2] if len(words) > 1 else ""
    return isinstance(value, str) and (
        words[-1] in ("auth", "authorization")
        or (words[-1] == "token" and before not in _VOCABULARY)
        or (words[-1] in ("key", "keys") and before in _KINDS_OF_KEY)
    )


def placeholder(key: str) -> str:
    """Give the text that is saved in place of a secret."""
    return f"<secret {key}>"


def hidden_keys(data: Any) -> set[str]:
    """Find the keys whose placeholders stand in saved data."""
    texts = (value for _, value in leaves(data) if isinstance(value, str))
    return {key for text in texts for key in re.findall(placeholder("([^<>]+)"), text)}


def default_variable(key: str) -> str:
    """Name the environment variable that supplies a secret which did not come from one."""
    return "TORCHKILN_" + re.sub(r"\W", "_", key).upper()


def leaves(data: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each scalar with its dotted key."""
    if isinstance(data, dict):
        for name, value in data.items():
            yield from leaves(value, _below(key, name))
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from leaves(value, _below(key, index))
    else:
        yield key, data


def map_leaves(data: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    """Copy data, with each scalar replaced by what `change` makes of its dotted key and its value."""
    if isinstance(data, dict):
        return {name: map_leaves(value, change, _below(key, name)) for name, value in data.items()}
    if isinstance(data, list):
        return [map_leaves(value, change, _below(key, index)) for index, value in enumerate(data)]
    return change(key, data)


def hide_override(text: str) -> str:
    """Take the value out of an override that sets a secret."""
    key, _, value = text.partition("=")
    key = key.lstrip("+~")
    names = [key]
    if "{" in value and "${" not in value:
        # A mapping may have a secret somewhere inside.
        names += re.findall(r"(\w+)\s*:", value)
    if any(looks_secret(name, value) for name in names) and not _FROM_ENVIRONMENT.fullmatch(value):
        return f"{text.partition('=')[0]}={placeholder(key)}"
    return text


class Secrets:
    """The secrets of one configuration."""

    def __init__(self, resolved: Mapping[str, Any], written: Mapping[str, Any] | None = None) -> None:
        """`written` is the configuration before interpolation, which shows where each secret came from."""
        self.values = {key: value for key, value in leaves(resolved) if _is_secret(key, value)}
        spelt = dict(leaves(written))
        self.variables = {key: _variable(key, spelt.get(key)) for key in self.values}
        texts = {
            str(value): key for key, value in self.values.items() if len(str(value)) >= _SHORTEST_TO_SEARCH
        }
        self._texts = sorted(texts.items(), key=lambda pair: -len(pair[0]))

    def scrub(self, text: str) -> str:
        """Take the secrets out of a text: one may be interpolated into a value, or quoted in an error."""
        for secret, key in self._texts:
            text = text.replace(secret, placeholder(key))
        return text

    def hide(self, data: Any) -> Any:
        """Copy data, with a placeholder for each secret."""
        if not self.values:
            return data

        def change(key: str, value: Any) -> Any:
            if key in self.values and not re.fullmatch(r"\$\{[^,]*\}", str(value)):
                return placeholder(key)
            return self.scrub(value) if isinstance(value, str) else value

        return map_leaves(data, change)


def reveal(data: Any, values: Mapping[str, Any]) -> Any:
    """Undo `Secrets.hide`."""

    def change(key: str, value: Any) -> Any:
        if isinstance(value, str):
            for name, secret in values.items():
                value = value.replace(placeholder(name), str(secret))
        return values.get(key, value)

    return map_leaves(data, change)


def _below(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)


def _is_secret(key: str, value: Any) -> bool:
    """By its own name, or by that of a mapping or list around it, as under `credentials`."""
    return any(looks_secret(part, value) for part in key.split(".")[1:])


def _variable(key: str, written: Any) -> str:
    if isinstance(written, str) and (match := _FROM_ENVIRONMENT.fullmatch(written)):
        return match[1]
    return default_variable(key)
