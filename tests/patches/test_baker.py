"""What baking writes: reviewable source, a diff that git takes, and an overlay that stands alone."""

import ast
import os
import subprocess
import sys

import pytest
from pyflakes import checker, messages

from tests.patches.baking_support import bake_tree, evaluate, install, new_text, write
from tests.patches.test_cases import CASES, bake_case
from torchkiln.patches import Unbakeable
from torchkiln.patches.codegen import vendored_files
from torchkiln.patches.rewrite import checks

TREE = {
    "lib/__init__.py": "",
    "lib/core.py": '''\
        """Upstream."""
        import math


        class Norm:
            def forward( self,x ):
                return   x

            def other( self ): pass  # untouched


        def scale(x):
            return x
    ''',
    "port/__init__.py": "",
    "port/fixes.py": """\
        import math

        # Fused on the device.
        def forward(self, x):
            # Round down.
            return math.floor(x)

        def doubled(fn):
            return lambda x: 2 * fn(x)
    """,
}
PATCHES = [
    {"target": "lib.core.Norm.forward", "replace": "port.fixes.forward", "why": "One kernel."},
    {"target": "lib.core.scale", "wrap": "port.fixes.doubled"},
]
BAKED = '''\
"""Upstream."""
import math


class Norm:
    # torchkiln: Norm.forward is replaced by port.fixes.forward (patches.yaml:2)
    #   Why: One kernel.
    #   Inlined.
    # Fused on the device.
    def forward(self, x):
        # Round down.
        return math.floor(x)

    def other( self ): pass  # untouched


def scale(x):
    return x


# torchkiln: scale is wrapped by port.fixes.doubled (patches.yaml:5)
#   Bound by reference: a wrapper is made by its factory.
from port.fixes import doubled as _kiln_doubled
scale = _kiln_doubled(scale)
'''


def test_what_a_reviewer_reads(tmp_path):
    baked = bake_tree(write(tmp_path, TREE), PATCHES)
    assert [file.path for file in baked.files] == ["lib/core.py"]
    assert new_text(baked, "lib/core.py") == BAKED
    assert [(record.line, record.function) for record in baked.records] == [(6, (9, 12)), (21, None)]


def test_a_baked_file_is_never_patched_twice(tmp_path):
    install(bake_tree(write(tmp_path, TREE), PATCHES[1:]), tmp_path)
    again = bake_tree(tmp_path, PATCHES)
    assert not again.files
    assert len(again.failures) == 2
    assert all(
        "lib/core.py:16 has been baked already" in failure.problem.message for failure in again.failures
    )


def test_a_method_is_indented_whole_but_for_its_strings(tmp_path):
    patch = """\
        SCALE = 2
        def forward(self,
                    x):
            # About the function.

            # About the total.
            total = x + \\
                SCALE
            return (total, "a"
                    "b", '''c
         d''')
            # The end.
    """
    inlined = """\
    def forward(self,
                x):
        # About the function.

        SCALE = _kiln_port_fixes.SCALE
        # About the total.
        total = x + \\
            SCALE
        return (total, "a"
                "b", '''c
 d''')
        # The end.

    def other("""
    baked = bake_tree(write(tmp_path, {**TREE, "port/fixes.py": patch}), PATCHES[:1])
    assert inlined in new_text(baked, "lib/core.py")


def undefined(data):
    found = checker.Checker(ast.parse(data)).messages
    return {message.message_args for message in found if isinstance(message, messages.UndefinedName)}


@pytest.mark.parametrize("command", ["git apply --whitespace=nowarn", "patch -p1 --batch --fuzz=0"])
def test_the_diff_of_every_case_applies(command, tmp_path):
    """The cases have every kind of line end, legacy encodings, empty files and no last newline."""
    diff, expected = b"", {}
    for case in CASES:
        root = tmp_path / case["name"]
        baked = bake_case(root, case, "routed")
        diff += prefixed(baked.diff(), case["name"].encode())
        expected |= {root / file.path: file.new for file in baked.files}
    environment = {**os.environ, "GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    subprocess.run(command.split(), input=diff, cwd=tmp_path, env=environment, check=True)
    assert {path: path.read_bytes() for path in expected} == expected


def test_pyflakes_finds_nothing_new_in_any_case(tmp_path):
    for case in CASES:
        for file in bake_case(tmp_path / case["name"], case, "routed").files:
            if file.old and case["name"] != "what_only_looks_undefined_to_pyflakes":
                assert undefined(file.new) <= undefined(file.old), case["name"]


def prefixed(diff, folder):
    """So that one run of the command takes every case."""
    lines = diff.split(b"\n")
    for place, line in enumerate(lines):
        if line.startswith((b"diff -u ", b"--- a/", b"+++ b/")):
            lines[place] = line.replace(b" a/", b" a/%s/" % folder).replace(b" b/", b" b/%s/" % folder)
    return b"\n".join(lines)


@pytest.mark.slow
def test_the_same_bytes_whatever_the_hash_seed(tmp_path):
    script = """
import hashlib, pathlib, sys
from tests.patches.test_cases import CASES, bake_case
for case in CASES:
    baked = bake_case(pathlib.Path(sys.argv[1], case["name"]), case, "routed")
    print(hashlib.sha256(baked.diff()).hexdigest(), baked.warnings, [r.reason for r in baked.records])
"""
    outputs = {
        subprocess.run(
            [sys.executable, "-c", script, tmp_path / seed],
            cwd=vendored_files.PACKAGE_DIR.parent,
            env={**os.environ, "PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        ).stdout
        for seed in "12"
    }
    assert len(outputs) == 1


def test_shipped_patch_modules_are_carried(tmp_path, monkeypatch):
    shipped = {
        "shipped/__init__.py": "",
        "shipped/fixes.py": "from .helpers import tag\ndef wrap(fn):\n    return lambda x: tag(fn(x))\n",
        "shipped/helpers.py": "def tag(x):\n    return [x]\n",
        "shipped/unrelated.py": "",
    }
    monkeypatch.setattr(vendored_files, "SHIPPED", write(tmp_path / "models", shipped))
    root = write(tmp_path / "tree", TREE)
    baked = bake_tree(
        root, [{"target": "lib.core.scale", "wrap": "shipped.fixes.wrap"}], roots=[vendored_files.SHIPPED]
    )
    assert [(file.path, file.root) for file in baked.files if file.old is None] == [
        (name, root) for name in list(shipped)[:3]
    ]
    assert evaluate(install(baked, root), ["lib.core"], "core.scale(1)") == [1]


def test_the_static_checks():
    many = "".join(f"name{number} = 1\n" for number in range(300)).encode()
    old = many + b"def f():\n    return known_before\n"
    checks.check("a.py", old, old + b"class K:\n    x = 1\n    y = x, name299\n")
    reads = ", ".join(f"name{number}" for number in range(300)).encode()
    with pytest.raises(Unbakeable, match="undefined name missing once"):
        checks.check("a.py", old, old + b"def g():\n    return " + reads + b", missing\n")
    with pytest.raises(Unbakeable, match="would not compile"):
        checks.check("a.py", old, old + b"return\n")
    with pytest.raises(Unbakeable, match=r"a\.py does not compile"):
        checks.check("a.py", b"return\n", b"return\nx = 1\n")
    with pytest.raises(Unbakeable, match="undefined name missing once"):
        checks.check("a.py", b"from math import *\n", b"from math import *\nx = missing\n")


def test_a_very_long_expression_is_checked_and_bound_if_it_cannot_be_copied(tmp_path):
    long = "def {}(x):\n    return x" + " + 1" * 900 + "\n"
    write(tmp_path, {"core.py": long.format("f") + long.format("other"), "port.py": long.format("g")})
    baked = bake_tree(tmp_path, [{"target": "core.f", "replace": "port.g"}])
    assert [(record.status, record.reason) for record in baked.records] == [
        ("bound", "libcst cannot parse it")
    ]
    assert evaluate(install(baked, tmp_path), ["core"], "[core.f.__module__, core.f(0)]") == ["port", 900]
