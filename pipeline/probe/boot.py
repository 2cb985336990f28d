"""The script that the model's interpreter runs: it loads torchkiln's folder by path, and serves."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    folder = os.path.dirname(os.path.abspath(__file__))
    # The probe's own modules must not hide the user's.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    package = types.ModuleType("_torchkiln_probe")
    package.__path__ = [os.path.dirname(folder)]
    sys.modules[package.__name__] = package
    importlib.import_module("_torchkiln_probe.probe.server").main(int(sys.argv.pop()))
