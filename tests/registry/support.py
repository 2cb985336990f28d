"""Small back ends to scan."""

import importlib.util
import textwrap
from pathlib import Path

from torchkiln.files import Project
from torchkiln.registry import find_sources, scan_files

TORCH = Path(importlib.util.find_spec("torch").origin).parent


def call(gb_type, explanation="why", hints='["hint"]'):
    return f'unimplemented(gb_type="{gb_type}", context="ctx", explanation="{explanation}", hints={hints})\n'


def version(gb_type, explanation="why", hints=("hint",), **more):
    return {"Gb_type": gb_type, "Context": "ctx", "Explanation": explanation, "Hints": list(hints), **more}


def scan(folder, sources, **options):
    """Write `sources`, one text or several by name, and scan the folder."""
    for name, text in (sources if isinstance(sources, dict) else {"backend.py": sources}).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
    roots = [folder, TORCH.parent]
    return scan_files(find_sources(["."], Project(folder), roots, "scan"), roots=roots, **options)
