"""The manual's examples run, its links lead somewhere, and it names every setting."""

import dataclasses
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from torchkiln.runner.config.schema import Config
from torchkiln.runner.config.stage_groups import builtin_groups
from torchkiln.schema import field_types

CHECKOUT = Path(__file__).parents[1]
DOCS = CHECKOUT / "docs"
README = CHECKOUT / "README.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
NO_TASK = ("architecture.md", "benchmarks.md", "glossary.md", "tutorial.md")
TASKS = [path.name for path in sorted(DOCS.glob("*.md")) if path.name not in NO_TASK]
QUICK_TASKS = ("own-stage.md", "maintain-a-registry.md")
BUILTIN_STAGES = builtin_groups().names
LIBRARIES = ("ops", "selective", "patches", "patches.capture", "registry", "report", "stages", "files")

FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
TIME_OR_RUN = re.compile(r"\b\d+\.\ds\b|\d{4}-\d\d-\d\d/\d\d-\d\d-\d\d-[0-9a-f]{6}")
END_OF_STEP = "--- end of a step ---"
ZSH_COMPLETION = """
    autoload -Uz compinit bashcompinit && compinit -D -u && bashcompinit
    eval "$(torchkiln -sc install=zsh)"
    [[ -n $_comps[torchkiln] ]]
    COMP_LINE="torchkiln variant=por" torchkiln -sc query=zsh | grep -x variant=ported
"""


def read(path):
    return path.read_text(encoding="utf-8")


def reference(name):
    return read(DOCS / "reference" / f"{name}.md")


def blocks(text, language):
    return [body for found, body in FENCE.findall(text) if found == language]


def steady(line):
    """Take out what differs between runs: times, run folders and the padding around them."""
    return " ".join(TIME_OR_RUN.sub("*", line).split())


def first_unprinted(shown, printed):
    """Find a shown line that no printed line holds, in order. `...` stands for any text."""
    remaining = map(steady, printed.splitlines())
    for line in shown.splitlines():
        parts = [re.escape(part.strip()) for part in steady(line).split("...")]
        if any(parts) and not any(re.search(".*".join(parts), candidate) for candidate in remaining):
            return line
    return None


def follow(name, folder, shell="bash", afterwards=""):
    """Run a page's `sh` blocks. Each `text` block is held to what they print since the one before it."""
    text = read(DOCS / name)
    script = ""
    for language, body in FENCE.findall(text):
        if language == "sh":
            script += body
        elif language == "text":
            script += f"echo '{END_OF_STEP}'\n"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [shell, "-e", "-c", script + afterwards],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout
    *steps, _ = done.stdout.split(END_OF_STEP)
    assert steps, "the page shows no output"
    for shown, printed in zip(blocks(text, "text"), steps, strict=True):
        assert first_unprinted(shown, printed) is None, printed


@pytest.mark.parametrize(
    ("shown", "unprinted"),
    [
        ("a built 0.1s 3 ...\n...\nb: ... end", None),
        ("a built 0.1s 4 operators", "a built 0.1s 4 operators"),
        ("b: the end\na built", "a built"),
        ("a built ... end", "a built ... end"),
    ],
)
def test_shown_output_may_differ_only_in_times_and_omissions(shown, unprinted):
    assert first_unprinted(shown, "  a  built   12.5s  3 operators\nb: the end") == unprinted


@pytest.mark.slow
def test_the_tutorial_runs_and_prints_what_it_says(tmp_path):
    # zsh is the stricter about quotes, and the task pages run in bash.
    if shutil.which("zsh"):
        follow("tutorial.md", tmp_path, "zsh", ZSH_COMPLETION)
    else:
        follow("tutorial.md", tmp_path)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK_TASKS else pytest.mark.slow) for name in TASKS]
)
def test_a_task_page_runs_and_prints_what_it_says(tmp_path, name):
    follow(name, tmp_path)


@pytest.mark.slow
def test_the_readme_shows_what_the_default_variant_prints(project):
    (shown,) = blocks(read(README), "text")
    printed = project.spawn().stdout
    assert list(map(steady, printed.splitlines())) == list(map(steady, shown.splitlines()))


def test_the_example_of_a_stage_that_runs_the_model_works(project):
    stage, job = blocks(reference("stages"), "python")
    net = "import torch\ndef build(): return torch.nn.Linear(3, 2), (torch.ones(3),)"
    project.write({"sizes.py": stage, "size_job.py": job, "net.py": net})
    arguments = ["variant=none", "variant.model.factory=net.build", "stages=size", "size._target_=sizes.Size"]
    assert "8 parameters" in project.run(*arguments).stdout


def prose(path):
    """A comment in an example is no heading, and a subscript there is no link."""
    return FENCE.sub("", read(path))


def links(path):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(path))
    return [((path.parent / (target or path.name)).resolve(), anchor) for target, anchor in found]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.relative_to(CHECKOUT).as_posix())
def test_links_lead_somewhere(path):
    for target, anchor in links(path):
        assert target.exists()
        if anchor:
            assert anchor in anchors(target), target


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in links(README)}
    assert [path for path in PAGES if path != README and path.resolve() not in linked] == []


def keys_of(cls):
    for name, hint in field_types(cls).items():
        yield from keys_of(hint) if dataclasses.is_dataclass(hint) else [name]


@pytest.mark.parametrize("name", ["configuration", *BUILTIN_STAGES])
def test_every_config_key_is_in_the_reference(name):
    schema = builtin_groups().settings_type(name) if name in BUILTIN_STAGES else Config
    assert [key for key in keys_of(schema) if not re.search(rf"[`.]{key}`", reference(name))] == []


def test_the_reference_lists_the_presets_that_ship():
    paths = [path for stage in BUILTIN_STAGES for path in (CHECKOUT / "conf" / stage).glob("*.yaml")]
    shipped = {f"{path.parent.name}={path.stem}" for path in paths if path.stem != "default"}
    listed = re.findall(rf"^\| `((?:{'|'.join(BUILTIN_STAGES)})=\w+)`", reference("configuration"), re.M)
    assert set(listed) == shipped


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_public_name_is_in_the_reference(library):
    text = reference("python-api")
    section = text.partition(f"## `torchkiln.{library}`\n")[2].partition("\n## ")[0]
    module = importlib.import_module(f"torchkiln.{library}")
    aliases = dict(re.findall(rf"^\| `{library}\.(\w+)` \| `(\w+)` \|$", text, re.MULTILINE))
    named = {*re.findall(r"`(\w+)", FENCE.sub("", section)), *aliases}
    assert set(module.__all__) - named == set()
    for alias, name in aliases.items():
        assert getattr(module, alias) is getattr(module, name)
