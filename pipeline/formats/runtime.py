"""The runtimes that a variant can be built for, as configs and stored files name them."""

RUNTIME_NAMES = ("libtorch", "executorch")
"""Each is defined by the module of that name in `selective/runtimes/`."""

DEFAULT_RUNTIME = RUNTIME_NAMES[0]
