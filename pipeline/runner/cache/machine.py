"""The present value of each thing that is recorded as a variable."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import re

from ...formats.environment import EVERY_VARIABLE, PROCESSOR, THREAD_COUNT, stands_for
from .hashes import digest

# Libraries look for hundreds that are not set.
_UNSET = digest(None)
# Kernels are picked by these. The other flags change with the operating system and the hypervisor.
_VECTOR_UNITS = re.compile(r"\b(?:avx|amx|sse|ssse|fma|f16c|asimd|sve|bf16|i8mm|vsx)\w*")


def variable_digest(name: str) -> str:
    """Hash the value of an environment variable, or of one of the facts that stand among them."""
    if name == EVERY_VARIABLE or name.endswith("*"):
        return digest(sorted(item for item in os.environ.items() if stands_for(name, item[0])))
    if name == THREAD_COUNT:
        openmp, mkl = os.environ.get("OMP_NUM_THREADS"), os.environ.get("MKL_NUM_THREADS")
        return digest([openmp or mkl or str(usable_cores()), mkl or openmp or str(usable_cores())])
    if name == PROCESSOR:
        return digest(_processor_kind())
    value = os.environ.get(name)
    return _UNSET if value is None else digest(value)


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _processor_kind() -> list[str]:
    first = ""
    with contextlib.suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as stream:
        first = stream.read(2**14).partition("\n\n")[0]
    return [
        platform.machine(),
        *re.findall(r"vendor_id\s*: (\w+)", first),
        *sorted(_VECTOR_UNITS.findall(first)),
    ]
