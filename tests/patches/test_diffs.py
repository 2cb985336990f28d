"""`changes.diff` applies with git and with patch, whatever bytes the files hold."""

import itertools
import os
import subprocess

import pytest

from tests.patches.baking_support import write
from torchkiln.patches import Baked, BakedFile

CONTENTS = [
    b"a\n",
    b"a",
    b"a\r\nb\r\n",
    b"a\r\nb",
    b"a\rb\r",
    b"\xef\xbb\xbfa\n\x0c\nb\n",
    "# coding: shift_jis\nx = '表'\r\n-- a\n++ b\n".encode("shift_jis"),
    "# coding: latin-1\nx = 'é\x85'".encode("latin-1"),
]


@pytest.mark.parametrize("command", ["git apply --whitespace=nowarn", "patch -p1 --batch --fuzz=0"])
def test_any_content_can_become_any_other(command, tmp_path):
    changes = [*itertools.permutations(CONTENTS, 2), *itertools.product([None, b""], CONTENTS), (None, b"")]
    files = [BakedFile(f"pä/m{number}.py", tmp_path, old, new) for number, (old, new) in enumerate(changes)]
    # An empty file has no hunk, and must not disturb the one that follows it.
    files.insert(0, BakedFile("pä/__init__.py", tmp_path, None, b""))
    write(tmp_path, {file.path: file.old for file in files if file.old is not None})
    environment = {**os.environ, "GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    subprocess.run(command.split(), input=Baked(files).diff(), cwd=tmp_path, env=environment, check=True)
    assert [(tmp_path / file.path).read_bytes() for file in files] == [file.new for file in files]


@pytest.mark.parametrize("folder", [".", "third_party/lib/src"])
def test_git_applies_it_in_any_folder_of_a_repository(folder, tmp_path):
    root = write(tmp_path / folder, {"lib/core.py": "a\n"})
    files = [
        BakedFile("lib/core.py", root, b"a\n", b"b\n"),
        BakedFile("lib/new/__init__.py", root, None, b""),
        BakedFile("lib/new/added.py", root, None, b"c\n"),
    ]
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    subprocess.run(["git", "apply"], input=Baked(files).diff(), cwd=root, check=True)
    assert [(root / file.path).read_bytes() for file in files] == [file.new for file in files]
