"""The rule, case by case: with the flags decided at build time and at run time, in every import order."""

import dataclasses
import itertools
from pathlib import Path

import pytest
import yaml

from tests.patches.baking_support import FLAGS, SETTINGS, bake_tree, evaluate, install, read_patches, write
from torchkiln.formats.monkey import MonkeyPlan
from torchkiln.patches.verification.monkey_plan import monkey_patch

MODULES = {"core": "lib.core", "user": "lib.user", "fixes": "port.fixes"}
MODES = ("folded", "routed")


def read_cases(path):
    return yaml.load(path.read_bytes(), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))


CASES = [case for path in sorted(Path(__file__).parent.glob("cases*.yaml")) for case in read_cases(path)]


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


def bake_case(root, case, mode):
    write_case(root, case)
    if mode == "routed":
        return bake_tree(root, case["patches"], flags_from="settings.get")
    # A flag that no condition reads would be a warning.
    conditions = " ".join(patch.get("when", "") for patch in case["patches"])
    flags = {name: value for name, value in FLAGS.items() if f"flags.{name}" in conditions}
    return bake_tree(root, case["patches"], flags=flags)


def in_mode(expected, mode):
    return expected.get(mode, []) if isinstance(expected, dict) else expected


@pytest.mark.parametrize(("case", "mode"), list(runs()))
def test_case(case, mode, tmp_path):
    baked = bake_case(tmp_path, case, mode)
    assert [str(warning) for warning in baked.warnings] == in_mode(case.get("warns", []), mode)
    if "status" in case:
        reasons = [record.reason for record in baked.records]
        assert [record.status for record in baked.records] == in_mode(case["status"], mode), reasons
    failures = "\n".join(str(failure.problem) for failure in baked.failures)
    if "fails" in case:
        assert case["fails"] in failures
        return
    assert not failures
    install(baked, tmp_path)
    for order in case.get("orders") or itertools.permutations(MODULES.values()):
        assert evaluate(tmp_path, order, case["probe"], setup=case.get("setup", "")) == case["expect"], order


LATE_CASES = [
    case
    for name in ("cases", "cases_names", "cases_targets")
    for case in read_cases(Path(__file__).with_name(f"{name}.yaml"))
    if "fails" not in case
]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("case", LATE_CASES, ids=lambda case: case["name"])
def test_the_built_in_reference_follows_the_rule(case, mode, tmp_path):
    plan = MonkeyPlan(patches=[monkey_patch(patch) for patch in read_patches(case["patches"])])
    if mode == "folded":
        plan.flags = FLAGS
    else:
        plan.flags_from = "settings.get"
    write_case(tmp_path, case)
    late = dataclasses.asdict(plan)
    value = evaluate(tmp_path, MODULES.values(), case["probe"], monkey=late, setup=case.get("setup", ""))
    assert value == case.get("monkey_patch_gives", case["expect"])


def test_unconditional_patches_bake_the_same_in_both_modes(tmp_path):
    """Which is why such cases run once."""
    for case in CASES:
        if not any("when" in patch for patch in case["patches"]):
            folded, routed = (bake_case(tmp_path / case["name"], case, mode) for mode in MODES)
            assert folded.files == routed.files, case["name"]


def test_every_inlining_case_pins_the_statuses():
    cases = read_cases(Path(__file__).with_name("cases_inlining.yaml"))
    assert [case["name"] for case in cases if "status" not in case] == []
