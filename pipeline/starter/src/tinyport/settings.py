"""Flags that are known only once the program runs, as a training script's arguments are."""

from dataclasses import dataclass


@dataclass
class Settings:
    fast_rsqrt: bool = True


_current = Settings()


def current() -> Settings:
    return _current
