"""Real patches and real upgrades."""

import ast
import importlib.util
import json
from pathlib import Path

import pytest

from tests.stages.merge_patches.support import bake, document

pytestmark = pytest.mark.slow

MISTRAL = """
    import torch
    from transformers import MistralConfig, MistralForCausalLM

    def build():
        sizes = dict(hidden_size=32, intermediate_size=64, vocab_size=64, num_hidden_layers=2)
        config = MistralConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, sliding_window=4)
        tokens = torch.randint(64, (2, 8))
        return MistralForCausalLM(config), dict(input_ids=tokens, labels=tokens, use_cache=True)
"""


def installed():
    return Path(importlib.util.find_spec("transformers").origin).parents[1]


def exporter_patches():
    """The wrappers that transformers' own exporter registers on transformers."""
    module = "transformers.exporters.exporter_dynamo"
    tree = ast.parse((installed() / f"{module.replace('.', '/')}.py").read_bytes())
    return [
        {"target": argument.value, "wrap": f"{module}.{function.name}"}
        for function in tree.body
        for call in getattr(function, "decorator_list", ())
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "register_patch"
        for argument in call.args[1:]
        # The exporter's own imports call `is_kernels_available`, so no order of imports can wrap it first.
        if argument.value.startswith("transformers.") and "is_kernels_available" not in argument.value
    ]


def test_the_exporters_patches_bake_and_verify(project):
    patches = exporter_patches()
    model = {"factory": "model.build", "modes": ["inference", "training"]}
    project.write(
        {
            "model.py": MISTRAL,
            "patches.yaml": json.dumps({"patches": patches}),
            "conf/variant/v.yaml": json.dumps({"model": model, "patches": ["patches.yaml"]}),
        }
    )
    found = document(bake(project))
    assert len(found["patches"]) == len(patches) > 30
    assert [(each["status"], each["compared"]) for each in found["verification"]] == [
        ("equal", ["outputs", "gradients", "operators"])
    ]
    reached = {each["target"].rpartition(".")[2]: each["reached"] for each in found["patches"]}
    assert (reached["update"], reached["_cast_classifier"]) == (True, False)


LLAMA = "transformers.models.llama.modeling_llama."
EXPECTED = {
    LLAMA + "rotate_half": None,
    LLAMA + "repeat_kv": None,
    LLAMA + "LlamaMLP.forward": None,
    LLAMA + "apply_rotary_pos_emb": "changed",
    LLAMA + "LlamaAttention.forward": "changed",
    LLAMA + "LlamaModel._update_causal_mask": "vanished",
    "transformers.LlamaForCausalLM.forward": "changed",
    "transformers.modeling_utils.Conv1D": "moved",
}


def test_a_lock_from_one_release_tells_the_changes_in_another(project, pip_target):
    old = pip_target("transformers==4.52.4")
    patches = [{"target": target, "wrap": "port.passing"} for target in EXPECTED]
    project.write(
        {
            "port.py": "def passing(fn):\n    return fn\n",
            "patches.yaml": json.dumps({"patches": patches}),
            "conf/variant/v.yaml": "patches: [patches.yaml]",
        }
    )
    project.run("lock", "variant=v", f"variant.sources=['{old}']")
    assert document(bake(project, f"variant.sources=['{old}']", "merge_patches.on_drift=fail"))["drift"] == []

    drift = {each["target"]: each for each in document(bake(project, code=1))["drift"]}
    assert {target: drift.get(target, {}).get("kind") for target in EXPECTED} == EXPECTED
    diff = drift[LLAMA + "apply_rotary_pos_emb"]["diff"]
    assert "-def apply_rotary_pos_emb(q, k, cos, sin, position_ids=None, unsqueeze_dim=1):" in diff
    assert "+def apply_rotary_pos_emb(q, k, cos, sin, unsqueeze_dim=1):" in diff
