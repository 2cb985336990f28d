"""The rule, case by case: with the flags decided at build time and at run time, in every import order."""

import itertools
from pathlib import Path

import pytest
import yaml

from tests.patches.baking_support import FLAGS, SETTINGS, bake_tree, evaluate, install, write

MODULES = {"core": "lib.core", "user": "lib.user", "fixes": "port.fixes"}
MODES = {"folded": {"flags": FLAGS}, "routed": {"flags_from": "settings.get"}}
CASES = [
    case
    for path in sorted(Path(__file__).parent.glob("cases*.yaml"))
    for case in yaml.load(path.read_bytes(), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
]


def runs():
    for case in CASES:
        conditional = any("when" in patch for patch in case["patches"])
        for mode in case.get("modes", MODES if conditional else ["folded"]):
            yield pytest.param(case, mode, id=f"{case['name']}-{mode}")


def write_case(root, case):
    files = {f"{module.replace('.', '/')}.py": case.get(key, "") for key, module in MODULES.items()}
    core = case["core"].replace("\n", case.get("newline", "\n"))
    files["lib/core.py"] = core.encode(case.get("encoding", "utf-8"))
    packages = {} if case.get("namespace") else {"lib/__init__.py": "", "port/__init__.py": ""}
    return write(root, {**packages, "settings.py": SETTINGS, **files, **case.get("files", {})})


@pytest.mark.parametrize(("case", "mode"), list(runs()))
def test_case(case, mode, tmp_path):
    baked = bake_tree(write_case(tmp_path, case), case["patches"], **MODES[mode])
    failures = "\n".join(str(each.problem) for each in baked.failures)
    if "fails" in case:
        assert case["fails"] in failures
        return
    assert not failures
    assert case.get("warns", "") in "\n".join(map(str, baked.warnings))
    if "status" in case and mode == case.get("modes", ["folded"])[0]:
        assert [each.status for each in baked.records] == case["status"], baked.records[0].reason
    install(baked, tmp_path)
    for order in case.get("orders") or itertools.permutations(MODULES.values()):
        assert evaluate(tmp_path, order, case["probe"], setup=case.get("setup", "")) == case["expect"], order


def test_unconditional_patches_bake_the_same_in_both_modes(tmp_path):
    """Which is why such cases run once."""
    for case in CASES:
        if not any("when" in patch for patch in case["patches"]):
            root = write_case(tmp_path / case["name"], case)
            folded, routed = (bake_tree(root, case["patches"], **options) for options in MODES.values())
            assert folded.files == routed.files, case["name"]
