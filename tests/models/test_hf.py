import json
from pathlib import Path

import pytest
import torch

import torchkiln
from torchkiln.formats.model import ModelSpec
from torchkiln.probe import model
from torchkiln.probe.failures import BadInput

SMALL = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
SEQ2SEQ = {"d_model": 16, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
ARCHITECTURES = {
    "t5": ("T5ForConditionalGeneration", {"d_model": 16, "d_ff": 32, "vocab_size": 64}),
    "whisper": ("WhisperForConditionalGeneration", {**SEQ2SEQ, "max_source_positions": 8}),
    "wav2vec2": ("Wav2Vec2Model", {**SMALL, "conv_dim": [8] * 7}),
    "resnet": ("ResNetForImageClassification", {"embedding_size": 8, "hidden_sizes": [8] * 4}),
    "clip": ("CLIPModel", {"text_config": SMALL, "vision_config": {**SMALL, "image_size": 32}}),
    "gemma2": ("Gemma2ForCausalLM", {**SMALL, "num_key_value_heads": 1, "vocab_size": 64}),
}


@pytest.fixture
def build(monkeypatch):
    monkeypatch.syspath_prepend(Path(torchkiln.__file__).with_name("models"))
    spec = {"factory": "torchkiln_models.hf.build", "modes": [], "seed": 0, "imports": [], "patches": None}
    return lambda config, **args: model.build(ModelSpec(**spec, args={"config": config, **args}))


def train(built):
    model.enter_mode(built, "training")
    model.run_pass(built.module, built.examples[0], "training")
    return sum(each.grad is not None for each in built.module.parameters())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_other_architectures_train(build, kind):
    name, overrides = ARCHITECTURES[kind]
    built = build(kind, layers=1, overrides=overrides)
    assert type(built.module).__name__ == name
    assert train(built) > 5


@pytest.mark.slow
def test_a_config_by_hub_name(build):
    built = build("distilbert/distilgpt2", layers=1, overrides={"n_embd": 24})
    assert len(built.module.transformer.h) == 1
    assert built.module.config.n_positions == 1024
    assert train(built) > 5


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_local_config_is_cut_and_changed(build, tmp_path, encoding):
    saved = {"model_type": "llama", "architectures": ["LlamaModel"], "vocab_size": 64, **SMALL}
    (tmp_path / "config.json").write_text(json.dumps(saved), encoding=encoding)
    for config in (tmp_path, tmp_path / "config.json"):
        built = build(str(config), layers=3, length=[4, 8], dtype="bfloat16", overrides={"hidden_size": 8})
        assert (len(built.module.layers), built.module.config.head_dim) == (3, 4)
        assert built.module.dtype == torch.bfloat16
        assert [each.kwargs["input_ids"].shape[1] for each in built.examples] == [4, 8]


@pytest.mark.slow
def test_inputs_can_be_added_and_removed(build):
    given = {"labels": None, "attention_mask": {"shape": [2, 16], "low": 1, "high": 2}}
    inputs = build("bert", layers=1, overrides=SMALL, inputs=given).examples[0].kwargs
    assert sorted(inputs) == ["attention_mask", "input_ids"]
    assert inputs["attention_mask"].all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "args", "message"),
    [
        ("lama", {}, "Did you mean 'llama'"),
        ("gone/config.json", {}, "cannot be read"),
        ("llama", {"overrides": {"hiden_size": 8}}, "Did you mean 'hidden_size'"),
        ("llama", {"overrides": {"hidden_size": "big"}}, "LlamaConfig refuses"),
        ("llama", {"overrides": 3}, "expected keys and values"),
        ("llama", {"layers": 0}, "layers: expected a whole number"),
        ("llama", {"architecture": "LlamaForCasualLM"}, "Did you mean 'LlamaForCausalLM'"),
        ("llama", {"dtype": "int8"}, "not one of"),
        ("bert", {"layers": 1, "overrides": SMALL, "attention": "sdap"}, "attention"),
    ],
)
def test_mistakes_get_a_plain_message(build, config, args, message):
    with pytest.raises(BadInput, match=message):
        build(config, **args)
