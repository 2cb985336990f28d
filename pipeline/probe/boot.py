"""The script that the model's interpreter runs: it loads torchkiln's folder by path, and serves."""

import importlib
import os
import sys
import types

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def load(name: str) -> types.ModuleType:
    """Import one of the probe's modules, in a package that nothing of the user's can clash with."""
    package = types.ModuleType("_torchkiln_probe")
    package.__path__ = [os.path.dirname(_FOLDER)]
    sys.modules[package.__name__] = package
    return importlib.import_module(f"_torchkiln_probe.probe.{name}")


if __name__ == "__main__":
    # The probe's own modules must not hide the user's.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(_FOLDER)]
    load("server").main(int(sys.argv.pop()))
