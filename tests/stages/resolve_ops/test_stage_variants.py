import json

import pytest

from tests.benchmarks.measure import TORCHKILN, process_cost

pytestmark = pytest.mark.slow

LLAMA_8B = """
    model:
      factory: torchkiln_models.hf.build
      args:
        config: llama
        dtype: bfloat16
        overrides: {intermediate_size: 14336, num_key_value_heads: 8, vocab_size: 128256}
      modes: [training]
      fake: true
"""


def test_only_the_fused_llama_calls_the_fused_operators(project):
    def fused_origins(*overrides):
        done = project.run("variant=llama_fused", *overrides)
        uses = done.json("resolve_ops/ops.json")["operators"]
        return [use["origins"][0]["name"] for use in uses if use["name"] in ("aten::chunk", "aten::rms_norm")]

    patches = [f"torchkiln_models.llama_patches.{name}" for name in ("fused_mlp", "fused_rms_norm")]
    assert (
        fused_origins("stages=resolve_ops") == fused_origins("stages=[merge_patches,resolve_ops]") == patches
    )
    baked = project.run("variant=llama_fused", "stages=merge_patches").json("merge_patches/patches.json")
    assert sorted(each["status"] for each in baked["patches"]) == ["bound", "inlined"]
    assert fused_origins("stages=resolve_ops", "variant.flags.fused=false") == []


def test_a_model_with_a_key_value_cache_can_be_checkpointed(project):
    done = project.run("variant=llama", "stages=resolve_ops", "variant.model.args.overrides.use_cache=true")
    assert done.json("resolve_ops/ops.json")["checkpoint"]["plans"]["list"]["gradients_equal"]


def test_an_8b_llama_is_traced_in_under_a_gigabyte(project):
    project.write({"conf/variant/big.yaml": LLAMA_8B})
    cost = process_cost([*TORCHKILN, "variant=big", "stages=resolve_ops"])
    traced = json.loads((project.root / "outputs/latest/resolve_ops/ops.json").read_text(encoding="utf-8"))
    assert traced["model"]["parameters"] > 8 * 10**9
    # The lower bound shows that the probe's process is counted.
    assert 200 < cost.megabytes < 950
