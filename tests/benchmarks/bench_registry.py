"""Scanning all of torch for graph breaks, against only reading it and parsing the files that matter."""

import ast
import importlib.util
import time
from pathlib import Path

from torchkiln.files import Project
from torchkiln.registry import (
    TORCH_REGISTRY,
    dump_registry,
    find_sources,
    read_registry,
    scan_files,
    sync_registry,
)

from .measure import TORCHKILN, Figure, process_cost

TORCH = Path(importlib.util.find_spec("torch").origin).parent


def read_and_parse():
    for path in TORCH.rglob("*.py"):
        if b"gb_type" in (data := path.read_bytes()):
            ast.parse(data)


def scan(project):
    roots = [TORCH.parent]
    found = scan_files(find_sources(["torch"], project, roots, "scan"), roots=roots)
    registry, _ = sync_registry(read_registry(TORCH / TORCH_REGISTRY), found)
    dump_registry(registry)


def cpu(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def figures(scratch):
    rounds = [(cpu(read_and_parse), cpu(lambda: scan(Project(scratch)))) for _ in range(5)]
    floor, ours = map(min, zip(*rounds, strict=True))
    detail = f"{ours:.2f} s against {floor:.2f} s"
    yield Figure(
        "scan of torch / reading it and parsing gb_type files", ours / floor, at_most=2, detail=detail
    )
    command = [*TORCHKILN, "variant=none", "stages=emit_registry"]
    costs = [process_cost([*command, f"cache_dir=cache{index}"], cwd=scratch).cpu for index in range(3)]
    yield Figure("the stage alone, whole process, empty cache", min(costs), unit="s")
