"""Write small trees, bake them, and run the result away from the test process."""

import atexit
import functools
import json
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import yaml

from torchkiln.patches import SourceIndex, bake, plan_patches
from torchkiln.patches.manifest import parse_manifest

FLAGS = {"fast": True, "debug": False, "use_args": True, "mode": "alltoall"}
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
SETTINGS = f"""
from types import SimpleNamespace
FLAGS = SimpleNamespace(**{FLAGS!r})
def get():
    return FLAGS
"""


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return root


def read_patches(records):
    return parse_manifest(yaml.safe_dump({"patches": records}, sort_keys=False), "patches.yaml")


def plan_tree(root, records, *, roots=(), **options):
    return plan_patches(read_patches(records), SourceIndex([root, *roots, STANDARD_LIBRARY]), **options)


def bake_tree(root, records, **options):
    return bake(plan_tree(root, records, **options))


def install(baked, root):
    return write(root, {file.path: file.new for file in baked.files})


def new_text(baked, path):
    return next(file.new for file in baked.files if file.path == path).decode()


@functools.cache
def _server():
    script = Path(__file__).with_name("fork_server.py")
    # Run as a script, its folder would lead the path and could hide a module of the tree.
    command = [sys.executable, "-c", f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
    atexit.register(server.communicate)
    return server


def evaluate(root, imports, probe, **job):
    """The value of `probe` in a process that has imported `imports`, in that order, from `root`."""
    server = _server()
    job |= {"roots": [str(root)], "imports": list(imports), "probe": probe}
    print(json.dumps(job), file=server.stdin, flush=True)
    answer = json.loads(server.stdout.readline())
    assert "error" not in answer, f"importing {', '.join(imports)}:\n{answer['error']}"
    return answer["value"]
