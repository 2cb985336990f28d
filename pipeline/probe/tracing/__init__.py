"""The former name of `profiler`."""

from ..profiler import calls as profile  # transitional

__all__ = ["profile"]
