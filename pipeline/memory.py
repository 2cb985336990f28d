"""Keep the garbage collector out of work that makes no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the collector: looking for cycles in syntax trees or large selections doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            if not gc.get_freeze_count():
                # This ages the new objects without a pass over them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
