"""How many of transformers' types build and run in inference with `size: tiny` alone."""

import multiprocessing
import os
import resource
import signal
import sys
from multiprocessing.connection import wait
from pathlib import Path

import torchkiln

from .measure import Figure

MOST_MEGABYTES = 2000
MOST_SECONDS = 90


def run_one(hf, kind, folder):
    import torch

    signal.alarm(MOST_SECONDS)
    # One that runs away must not take the machine with it.
    resource.setrlimit(resource.RLIMIT_DATA, (6 * 2**30, 6 * 2**30))
    torch.set_num_threads(1)
    torch.manual_seed(0)
    try:
        model, (inputs,) = hf.build(kind, size="tiny")
        with torch.no_grad():
            model.eval()(**inputs)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        outcome = "runs" if megabytes < MOST_MEGABYTES else f"takes {megabytes:.0f} MB"
    except Exception as error:  # noqa: BLE001 - every failure is counted
        outcome = f"{type(error).__name__}: {error}"
    (folder / kind).write_text(outcome)


def figures(scratch):
    os.environ["HF_HUB_OFFLINE"] = "1"
    sys.path.insert(0, str(Path(torchkiln.__file__).with_name("models")))
    from torchkiln_models import hf
    from transformers.models.auto import modeling_auto as auto

    groups = {
        "all types": (auto.MODEL_MAPPING_NAMES, 80),
        "causal language models": (auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, 95),
    }
    running = {}
    for kind in sorted({kind for kinds, _ in groups.values() for kind in kinds}):
        if len(running) == os.cpu_count():
            for ended in wait(running):
                running.pop(ended).join()
        (scratch / kind).write_text("killed")
        process = multiprocessing.get_context("fork").Process(target=run_one, args=(hf, kind, scratch))
        process.start()
        running[process.sentinel] = process
    for process in running.values():
        process.join()
    outcomes = {path.name: path.read_text() for path in sorted(scratch.iterdir())}
    for kind, outcome in outcomes.items():
        if outcome != "runs":
            print(f"    {kind}: {outcome}")
    for name, (kinds, least) in groups.items():
        ran = sum(outcomes[kind] == "runs" for kind in kinds)
        yield Figure(name, 100 * ran / len(kinds), "%", at_least=least, detail=f"{ran} of {len(kinds)}")
