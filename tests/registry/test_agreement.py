"""The prediction, made with no C++ compiler, against real strict Inductor compiles."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from torchkiln.formats.compile_jobs import CompilerOptions, CompileSurveyRequest
from torchkiln.formats.model import ModelSpec
from torchkiln.ops import dotted_name
from torchkiln.probe.client import Probe
from torchkiln.registry import Portable, Status, judge

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent
ERRORS = {
    Status.MISSING_WITH_DECOMPOSITION: "MissingOperatorWithDecomp",
    Status.MISSING_WITHOUT_DECOMPOSITION: "MissingOperatorWithoutDecomp",
}


def predict(probe, name, mode, scratch):
    request = CompileSurveyRequest(
        model=ModelSpec(factory="functions.build", args={"name": name}, modes=[mode]),
        options=CompilerOptions(scratch=str(scratch), inductor={"cpp.cxx": ["/no/compiler"]}),
        classify=True,
        operators={},
    )
    survey = probe.ask(request, roots=[FOLDER])
    assert (survey.events.breaks, survey.events.errors) == ([], []), name
    judged = judge(survey.classification.nodes, {}, Portable())
    verdicts = {dotted_name(key): verdict.status for key, verdict in judged.items()}
    for operator, status in verdicts.items():
        if status.is_missing:
            return {"error": ERRORS[status], "operator": operator}
    return {"fallbacks": sorted(key for key, status in verdicts.items() if status is Status.FALLBACK)}


def test_the_prediction_agrees_with_real_compiles(tmp_path):
    environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run(
        [sys.executable, FOLDER / "functions.py", tmp_path / "real.json"], check=True, env=environment
    )
    real = json.loads((tmp_path / "real.json").read_text(encoding="utf-8"))
    with Probe() as probe:
        predicted = {name: predict(probe, name, each.pop("mode"), tmp_path) for name, each in real.items()}
    assert predicted == real
    assert len(real) >= 20
    assert {each.get("error") for each in real.values()} == {None, *ERRORS.values()}
    assert real["pointwise"] == {"fallbacks": []}
    assert "aten.mul.Tensor" in real["complex_product"]["fallbacks"]
    assert real["custom_backward"]["operator"] == "kiln_test.for_backward.default"
