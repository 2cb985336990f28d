"""The manual's examples run, its links lead somewhere, and it names every setting."""

import dataclasses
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
BUILTIN_STAGES = builtin_groups().names
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
ZSH_COMPLETION = """
    autoload -Uz compinit bashcompinit && compinit -D -u && bashcompinit
    eval "$(torchkiln -sc install=zsh)"
    [[ -n $_comps[torchkiln] ]]
    COMP_LINE="torchkiln variant=por" torchkiln -sc query=zsh | grep -x variant=ported
"""


def page(name):
    return (CHECKOUT / "docs" / name).read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_tutorial_runs_and_prints_what_it_says(tmp_path, shell):
    if shutil.which(shell) is None:
        pytest.skip(f"needs {shell}")
    text = page("tutorial.md")
    script = "".join(blocks(text, "sh")) + (ZSH_COMPLETION if shell == "zsh" else "")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [shell, "-e", "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    for line in "".join(blocks(text, "text")).splitlines():
        assert line in done.stdout


def test_the_example_stage_works(project):
    text = page("architecture.md")
    project.write({"budget.py": blocks(text, "python")[0], "conf/config.yaml": blocks(text, "yaml")[0]})
    arguments = ["variant=none", "variant.ops=aten.mm.default,aten.bmm.default"]
    assert (project.run(*arguments).folder / "budget/roots.txt").read_text() == "aten::bmm\naten::mm"
    assert "more than 1 root" in project.run(*arguments, "extra_stages.budget.most=1", code=1).stderr


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def keys_of(cls):
    for name, hint in field_types(cls).items():
        yield from keys_of(hint) if dataclasses.is_dataclass(hint) else [name]


@pytest.mark.parametrize("name", ["configuration", *BUILTIN_STAGES])
def test_every_config_key_is_documented(name):
    schema = builtin_groups().settings_type(name) if name in BUILTIN_STAGES else Config
    assert [key for key in keys_of(schema) if not re.search(rf"[`.]{key}`", page(f"{name}.md"))] == []
