"""One module for each runtime.

To add a runtime, write a module here whose `RUNTIME` is a `Runtime`, and put the module's name in
`formats.runtime.RUNTIME_NAMES`. The config's choices come from that list, without an import of this library.
"""

import importlib

from ...errors import InputError, Problem, suggest
from ...formats.runtime import RUNTIME_NAMES
from ..runtime import Runtime


def get_runtime(name: str) -> Runtime:
    """Return the runtime of this name, or raise `InputError`."""
    if name not in RUNTIME_NAMES:
        raise InputError(Problem(f"'{name}' is no runtime", fix=suggest(name, RUNTIME_NAMES)))
    runtime: Runtime = importlib.import_module(f".{name}", __name__).RUNTIME
    return runtime
