"""A patch library from PyPI, captured, baked and verified on a real model with no hand-made manifest."""

import json

import pytest
import yaml

pytestmark = pytest.mark.slow

# transformers 4.52.4, with releases of its dependencies that it accepts.
PACKAGES = (
    "lxt==2.1 transformers==4.52.4 tokenizers==0.21.4 huggingface_hub==0.36.0 kernels==0.4.4 "
    "requests==2.32.5 urllib3==2.5.0 idna==3.10 charset_normalizer==3.4.3 certifi==2025.8.3"
)
MODEL = """
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    def llama():
        sizes = dict(hidden_size=32, intermediate_size=64, num_attention_heads=4, vocab_size=64)
        config = LlamaConfig(**sizes, num_hidden_layers=2, use_cache=False, attn_implementation="eager")
        tokens = torch.randint(64, (2, 8))
        return LlamaForCausalLM(config), {"input_ids": tokens, "labels": tokens}
    """
LLAMA = "transformers.models.llama.modeling_llama"


def test_lxt_on_llama(project, pip_target):
    variant = {
        "sources": [str(pip_target(*PACKAGES.split())), "stand_ins"],
        "model": {"factory": "models.llama", "modes": ["inference", "training"]},
    }
    project.write(
        {
            "conf/variant/lrp.yaml": json.dumps(variant),
            "models.py": MODEL,
            # lxt imports torchvision for a model that is not used here; its wheels need one build of torch.
            "stand_ins/torchvision/__init__.py": "",
            "stand_ins/torchvision/models/vision_transformer.py": "from torch import nn\n",
        }
    )
    captured = project.run("capture", f"lxt.efficient.monkey_patch({LLAMA})", "variant=lrp")
    records = yaml.safe_load((project.root / "patches/lxt.yaml").read_text(encoding="utf-8"))["patches"]
    assert {each["target"]: each.get("replace") or f"wrap {each['wrap']}" for each in records} == {
        "torch.nn.modules.dropout.Dropout.forward": "lxt.efficient.patches.dropout_forward",
        f"{LLAMA}.LlamaMLP.forward": "lxt.efficient.patches.gated_mlp_forward",
        f"{LLAMA}.LlamaRMSNorm.forward": "lxt.efficient.patches.rms_norm_forward",
        f"{LLAMA}.eager_attention_forward": "wrap lxt.efficient.patches.wrap_attention_forward",
    }
    assert f"left out: {LLAMA}.ALL_ATTENTION_FUNCTIONS: it becomes a value of type dict" in captured.stdout
    assert captured.stdout.count("left out: ") < 10
    assert "Proven: the baked model equals" in captured.stdout and "21 gradients" in captured.stdout

    # The library leaves the logits alone and changes the gradients, which shows that the baked code ran.
    checks = ["merge_patches.match_unpatched=true", "merge_patches.bisect=false"]
    built = project.run(
        "variant=lrp", "variant.patches=patches/lxt.yaml", "stages=merge_patches", *checks, code=1
    )
    monkey, unpatched = built.json("merge_patches/patches.json")["verification"]
    assert (monkey["status"], monkey["compared"]) == ("equal", ["outputs", "gradients", "operators"])
    assert unpatched["differences"] and all("gradient" in each for each in unpatched["differences"])
