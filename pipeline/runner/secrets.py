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
    return f"<secret {key}>"


def leaves(data: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar with its dotted key."""
    if isinstance(data, dict | list):
        for name, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, f"{key}.{name}" if key else str(name))
    else:
        yield key, data


def map_leaves(data: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    prefix = f"{key}." if key else ""
    if isinstance(data, dict):
        return {name: map_leaves(value, change, f"{prefix}{name}") for name, value in data.items()}
    if isinstance(data, list):
        return [map_leaves(value, change, f"{prefix}{index}") for index, value in enumerate(data)]
    return change(key, data)


def hide_override(text: str) -> str:
    key, _, value = text.partition("=")
    key = key.lstrip("+~")
    # The value may be a mapping with a secret somewhere inside.
    names = [key, *re.findall(r"(\w+)\s*:", value if "{" in value and "${" not in value else "")]
    secret = any(looks_secret(name, value) for name in names) and not _FROM_ENVIRONMENT.fullmatch(value)
    return f"{text.partition('=')[0]}={placeholder(key)}" if secret else text


class Secrets:
    def __init__(self, resolved: Mapping[str, Any], written: Mapping[str, Any] | None = None) -> None:
        """`written` is the configuration before interpolation, which shows where each secret came from."""
        self.values = {key: value for key, value in leaves(resolved) if _is_secret(key, value)}
        spelt = dict(leaves(written)) if self.values else {}
        self.variables = {key: _variable(key, spelt.get(key)) for key in self.values}
        texts = {
            str(value): key for key, value in self.values.items() if len(str(value)) >= _SHORTEST_TO_SEARCH
        }
        self._texts = sorted(texts.items(), key=lambda pair: -len(pair[0]))

    def scrub(self, text: str) -> str:
        """A secret may have been interpolated into another value, or quoted in an error."""
        for secret, key in self._texts:
            text = text.replace(secret, placeholder(key))
        return text

    def hide(self, data: Any) -> Any:
        def change(key: str, value: Any) -> Any:
            if key in self.values and not re.fullmatch(r"\$\{[^,]*\}", str(value)):
                return placeholder(key)
            return self.scrub(value) if isinstance(value, str) else value

        return map_leaves(data, change) if self.values else data


def reveal(data: Any, values: Mapping[str, Any]) -> Any:
    """Undo `Secrets.hide`."""

    def change(key: str, value: Any) -> Any:
        for name, secret in values.items() if isinstance(value, str) else ():
            value = value.replace(placeholder(name), str(secret))
        return values.get(key, value)

    return map_leaves(data, change)


def _is_secret(key: str, value: Any) -> bool:
    """By its own name, or by that of a mapping or list around it, as under `credentials`."""
    return any(looks_secret(part, value) for part in key.split(".")[1:])


def _variable(key: str, written: Any) -> str:
    match = _FROM_ENVIRONMENT.fullmatch(written) if isinstance(written, str) else None
    return match[1] if match else "TORCHKILN_" + re.sub(r"\W", "_", key).upper()
