"""A project whose one stage is cheap, but goes through everything that the built-in ones do."""

import os
import shutil
import time
from pathlib import Path

STAGE = """
    from dataclasses import dataclass

    from torchkiln import files
    from torchkiln.stages import Outcome, Stage


    @dataclass
    class Settings:
        suffix: str = ""


    @dataclass
    class Gathered:
        words: list[str]


    class Gather(Stage):
        settings_type = Settings
        result_type = Gathered
        reads = ("variant.selections", "variant.flags")
        writes = ("*.txt",)

        def run(self, settings, context):
            found = context.project.expand(context.variant.selections, key="variant.selections")
            words = [files.read_text(each.path).strip() + settings.suffix for each in found]
            if context.variant.flags.get("explode"):
                raise RuntimeError("exploded")
            for index, word in enumerate(words):
                files.write_text(context.out / f"{index}.txt", word)
            return Outcome(summary=" ".join(words), result=Gathered(words))


    class Shout(Stage):
        uses = ("gather",)
        writes = ("loud.txt",)

        def run(self, settings, context):
            loud = " ".join(context.result(Gathered).words).upper()
            files.write_text(context.out / "loud.txt", loud)
            return Outcome(summary=loud)
"""

WORDS = {
    "own_stages.py": STAGE,
    "words/a.txt": "one",
    "conf/variant/words.yaml": "selections: [words/*.txt]",
    "conf/config.yaml": """
        variant: words
        stages: [gather, shout]
        extra_stages:
          gather: {stage: own_stages.Gather}
          shout: {stage: own_stages.Shout}
    """,
}

MODEL = {
    "helper.py": "import torch\n\ndef act(x):\n    return torch.sin(x)\n",
    "net.py": """
        import torch
        import helper

        class Net(torch.nn.Module):
            def forward(self, x):
                return helper.act(x)

        def build():
            return Net(), (torch.ones(2),)
    """,
    "conf/variant/net.yaml": "model: {factory: net.build}",
    "conf/config.yaml": "variant: net\nstages: resolve_ops",
}


def edit_unseen(path, old, new):
    """An edit that keeps the size and the modification time."""
    path = Path(path)
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def operators(run):
    return {each["name"] for each in run.json("resolve_ops/ops.json")["operators"]}


def reason(run, stage):
    return run.json("run.json")["stages"][stage]["reason"]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def processes_marked(mark):
    """The live processes that inherited `TEST_MARK=mark`."""
    found = []
    for entry in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"TEST_MARK={mark}\0".encode() in entry.read_bytes():
                found.append(int(entry.parent.name))
        except OSError:
            continue
    return found


def move_project(project, monkeypatch):
    """To another place, without conf/ and without the cache."""
    moved = project.root.with_name("moved ä")
    shutil.copytree(project.root, moved, symlinks=True, ignore=shutil.ignore_patterns("conf", ".cache"))
    monkeypatch.chdir(moved)
    shutil.rmtree(project.root)
