"""The shipped variants, built once for all that is asked of them, since that takes minutes."""

import pytest

from tests.runner.support import move_project

SHIPPED = "default,gpt2,bert,vit,llama,llama_fused,mixtral,mixtral_dense"


@pytest.mark.slow
def test_they_differ_as_their_patches_say_and_reproduce_under_another_hash_seed(project, monkeypatch):
    project.run("init")
    run = project.spawn("-m", f"variant={SHIPPED}", env={"PYTHONHASHSEED": "1"})

    def selected(name):
        return {each["name"] for each in run.json(f"{name}/merge_selective/selection.json")["operators"]}

    assert "aten::rms_norm" in selected("llama_fused") - selected("llama")
    assert len(run.json("mixtral/emit_registry/graph_breaks.json")["breaks"]) == 3
    assert run.json("mixtral_dense/emit_registry/graph_breaks.json")["breaks"] == []

    for name in SHIPPED.split(",")[1:]:
        record = run.json(f"{name}/resolve_ops/ops.json")["checkpoint"]
        plans = record["plans"]
        assert record["dead"] == [], name
        assert plans["list"]["gradients_equal"], name
        assert 0 < plans["list"]["bytes_kept"] < plans["none"]["bytes_kept"], name
        assert plans["list"]["flops_recomputed"] < plans["full"]["flops_recomputed"], name

    move_project(project, monkeypatch)
    again = project.spawn("reproduce", "latest", env={"PYTHONHASHSEED": "2"})
    assert "identical byte for byte" in again.stdout
    # Alone, a variant meets a probe that no other has warmed.
    assert "identical byte for byte" in project.spawn("reproduce", "latest/mixtral_dense").stdout
