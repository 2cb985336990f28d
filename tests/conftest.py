"""Fixtures for running the product as a user does."""

import hashlib
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

# For the tests that run torch themselves: spinning threads would starve the other worker.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str
    folder: Path | None
    """Where `outputs/latest` pointed after the command."""

    @property
    def text(self):
        return self.stdout + self.stderr

    def json(self, name):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    @property
    def statuses(self):
        return {name: stage["status"] for name, stage in self.json("run.json")["stages"].items()}


class Workspace:
    """A project folder, which is also the working directory."""

    def __init__(self, root, capfd):
        self.root, self._capfd = root, capfd

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
            path.write_bytes(data)

    def run(self, *arguments, code=0):
        """The command in this process, where one warm probe serves every test. `code=None` takes any."""
        from torchkiln.cli import main

        self._capfd.readouterr()
        status = main([str(each) for each in arguments])
        return self._finished(status, *self._capfd.readouterr(), code)

    def spawn(self, *arguments, code=0, env=None):
        """The command in a process of its own, which is slower."""
        done = subprocess.run(
            [sys.executable, "-m", "torchkiln", *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(env or {})},
        )
        return self._finished(done.returncode, done.stdout, done.stderr, code)

    def _finished(self, status, stdout, stderr, expected):
        assert expected is None or status == expected, f"exit status {status}\n{stdout}\n{stderr}"
        latest = Path("outputs/latest")
        return Finished(status, stdout, stderr, latest.resolve() if latest.exists() else None)


@pytest.fixture
def project(tmp_path, monkeypatch, capfd):
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Workspace(root, capfd)


@pytest.fixture(autouse=True)
def _forget_scratch_modules(tmp_path_factory):
    """Many tests import a `lib` or a `port` of their own, which the next test must not inherit."""
    before = set(sys.modules)
    yield
    scratch = str(tmp_path_factory.getbasetemp())
    for name in sorted(set(sys.modules) - before, reverse=True):
        spec = getattr(sys.modules[name], "__spec__", None)
        if spec and scratch in f"{spec.origin} {spec.submodule_search_locations}":
            del sys.modules[name]


@pytest.fixture(scope="session")
def pip_target():
    """Install pinned packages, without dependencies, into a folder that is kept beside the environment."""

    def install(*requirements):
        name = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:12]
        folder = Path(sys.prefix, "test-packages", name)
        folder.parent.mkdir(exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                partial = folder.with_suffix(".partial")
                pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--upgrade"]
                subprocess.run([*pip, "--target", partial, *requirements], check=True)
                partial.rename(folder)
        return folder

    return install
