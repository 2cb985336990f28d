"""Verification and capture as a library: no configuration, no stage and no run folder."""

import functools
import sys
from pathlib import Path

import pytest

from tests.stages.merge_patches.support import replace, write_project
from torchkiln import files
from torchkiln.formats.capture import Patcher
from torchkiln.formats.comparison import Tolerance
from torchkiln.formats.model import ModelSpec
from torchkiln.formats.patches import Culprit
from torchkiln.patches import SourceIndex, bake
from torchkiln.patches.capture import observe
from torchkiln.patches.deployment.overlay import write_overlay
from torchkiln.patches.patch_set import PatchSet, load_manifests
from torchkiln.patches.verification.bakeable_capture import capture_and_bake
from torchkiln.patches.verification.capture_proof import prove
from torchkiln.patches.verification.recordings import ModelRecorder
from torchkiln.patches.verification.verifier import VerificationOptions, verify
from torchkiln.probe.client import Probe

ADAPTOR = """
    from lib import core
    from . import fixes

    def run():
        core.act = fixes.other_act
        core.scale = fixes.passing(core.scale)
"""
RECORDS = [
    ("lib.core.act", "replace", "port.fixes.other_act"),
    ("lib.core.scale", "wrap", "port.fixes.passing"),
]


class PlainAccess:
    def __init__(self, probe, root, scratch):
        self.ask = functools.partial(probe.ask, roots=[root])
        self.begin = functools.partial(probe.begin, roots=[root])
        self.scratch = scratch

    def progress(self, text):
        pass


@pytest.fixture(scope="module")
def probe():
    with Probe() as started:
        yield started


@pytest.fixture
def recorder(probe, project, tmp_path):
    model = ModelSpec(factory="model.build", modes=["inference", "training"])
    return ModelRecorder(PlainAccess(probe, project.root, tmp_path), model)


def index_of(project):
    return SourceIndex([project.root, *map(Path, sys.path)])


def records_of(found):
    return [(patch.target, patch.kind, patch.patch) for patch in found.patches]


@pytest.mark.slow
def test_a_bake_is_verified_and_its_culprit_named(project, recorder, tmp_path):
    write_project(project, [replace("scale", "same_scale"), replace("act", "other_act")])
    manifests = load_manifests(files.Project(project.root), ["patches.yaml"])
    patch_set = PatchSet(manifests=manifests, index=index_of(project))
    plan = patch_set.plan()
    baked = bake(plan)
    write_overlay(tmp_path / "overlay", baked.files)
    options = VerificationOptions(monkey_patched=Tolerance(), unpatched=Tolerance())
    found = verify(recorder, patch_set, plan, baked, tmp_path / "overlay", options)
    assert [(check.against, check.status, check.culprits) for check in found.checks] == [
        ("monkey-patched", "equal", []),
        ("unpatched", "different", [Culprit(target="lib.core.act", patch="port.fixes.other_act")]),
    ]
    assert found.reached == {0: True, 1: True}


@pytest.mark.slow
def test_a_capture_is_proven(project, recorder):
    write_project(project, [])
    project.write({"port/adaptor.py": ADAPTOR})
    patcher = Patcher(call="port.adaptor.run")
    capture = capture_and_bake(recorder.probe, patcher, lambda: index_of(project), project.root / "glue.py")
    assert (records_of(capture.found), capture.found.patcher.watch) == (RECORDS, ["lib"])
    proof = prove(recorder, capture, Tolerance())
    assert proof.holds, proof.message
    assert "2 outputs, 2 gradients" in proof.message


@pytest.mark.slow
def test_observe_takes_a_function_that_calls_the_probe_with_json(project, probe):
    write_project(project, [])
    project.write({"port/adaptor.py": ADAPTOR})
    job = functools.partial(probe.call, roots=[project.root])
    found = observe(job, "port.adaptor.run", ["lib"], index_of(project), glue="glue")
    assert (records_of(found), found.left_out) == (RECORDS, [])
