"""Evaluate probes on baked trees, each in a fresh fork. It reads jobs from stdin, as JSON lines."""

import asyncio
import copy
import dataclasses  # noqa: F401 - this and the next few are loaded once, for every fork
import importlib
import inspect
import json
import os
import pickle
import pkgutil  # noqa: F401
import sys
import traceback
import typing
import warnings

from torchkiln.formats.codec import restore
from torchkiln.formats.monkey import MonkeyPlan
from torchkiln.probe.monkey import applier


def evaluate(job):
    warnings.simplefilter("ignore")
    sys.path[:0] = job["roots"]
    if not job.get("monkey"):
        # Baked code must stand alone.
        sys.modules["torchkiln"] = None
    else:
        # The library is loaded, and the port is not: one of its modules may be an adaptor.
        for name in job["imports"]:
            if not name.startswith("port."):
                importlib.import_module(name)
        applier.apply_plan(restore(MonkeyPlan, job["monkey"]))
    for name in job["imports"]:
        importlib.import_module(name)
    names = {module.__name__: module for module in (asyncio, copy, importlib, inspect, pickle, sys, typing)}
    names |= {name.rpartition(".")[2]: sys.modules[name] for name in job["imports"]}
    if "core" in names:
        with open(names["core"].__file__, "rb") as stream:
            names["raw"] = stream.read()
    exec(job.get("setup", ""), names)
    return eval(job["probe"], names)


def main():
    # A tree is imported many times, and is complete before the first.
    sys.dont_write_bytecode = False
    for line in sys.stdin:
        if child := os.fork():
            if os.waitpid(child, 0)[1]:
                print(json.dumps({"error": "the fork crashed"}), flush=True)
            continue
        try:
            answer = json.dumps({"value": evaluate(json.loads(line))})
        except BaseException:  # noqa: BLE001 - the test shows it
            answer = json.dumps({"error": traceback.format_exc()})
        print(answer, flush=True)
        os._exit(0)


if __name__ == "__main__":
    main()
