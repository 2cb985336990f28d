"""Table entries, importers' names and functions written in C are locked like any other target."""

import pytest

from tests.patches.baking_support import STANDARD_LIBRARY, read_patches, write
from torchkiln.patches import SourceIndex, current_lock, find_drift

TREE = {
    "lib/__init__.py": "from ._C import *\n",
    "lib/_C.so": "",
    "lib/_C.pyi": "def tril(x): ...\ndef triu(x): ...\n",
    "lib/core.py": "def f():\n    return 1\nTABLE = {'a': f, 'b': 2}\n",
    "lib/user.py": "from lib.core import f\n",
}
PATCHES = read_patches(
    [
        {"target": "lib.core.TABLE['a']", "replace": "port.g"},
        {"target": "lib.core.TABLE['new']", "replace": "port.g", "create": True},
        {"target": "lib.user.f", "replace": "port.g", "local": True},
        {"target": "lib.tril", "wrap": "port.a"},
    ]
)


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("lib/core.py", "'b': 2", "'b': 3", {}),
        ("lib/core.py", "return 1", "return 2", {"lib.core.TABLE['a']": "changed", "lib.user.f": "changed"}),
        ("lib/core.py", "'a': f", "'a': None", {"lib.core.TABLE['a']": "changed"}),
        (
            "lib/core.py",
            "'a'",
            "'new'",
            {"lib.core.TABLE['a']": "vanished", "lib.core.TABLE['new']": "appeared"},
        ),
        ("lib/_C.pyi", "triu(x)", "triu(x, k)", {}),
        ("lib/_C.pyi", "tril(x)", "tril(x, k)", {"lib.tril": "changed"}),
        ("lib/_C.pyi", "tril", "lower", {"lib.tril": "vanished"}),
    ],
)
def test_only_a_change_to_the_target_is_drift(tmp_path, file, old, new, expected):
    roots = [write(tmp_path, TREE), STANDARD_LIBRARY]
    lock = current_lock(PATCHES, SourceIndex(roots))
    write(tmp_path, {file: TREE[file].replace(old, new)})
    drifts = find_drift(PATCHES, SourceIndex(roots), lock)
    assert {drift.patch.target: drift.kind for drift in drifts} == expected
