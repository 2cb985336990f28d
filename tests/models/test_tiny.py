"""`size: tiny`, on a seeded sample of the types that transformers has."""

import random
from pathlib import Path

import pytest
import torch
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_MAPPING_NAMES

import torchkiln

pytestmark = pytest.mark.slow


@pytest.fixture
def hf(monkeypatch):
    monkeypatch.syspath_prepend(Path(torchkiln.__file__).with_name("models"))
    from torchkiln_models import hf

    return hf


@pytest.mark.parametrize(
    ("kinds", "least"),
    [(MODEL_MAPPING_NAMES, 24), (MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, 28)],
    ids=["all", "causal"],
)
def test_most_types_run_and_the_others_say_what_to_give(hf, kinds, least):
    ran = 0
    for kind in random.Random(0).sample(sorted(kinds), 30):
        try:
            model, (inputs,) = hf.build(kind, size="tiny")
        except hf.BadArgument as error:
            assert any(word in str(error) for word in ("overrides", "inputs", "install", "import")), kind
            continue
        with torch.no_grad():
            model.eval()(**inputs)
        assert sum(parameter.nbytes for parameter in model.parameters()) < 500e6, kind
        ran += 1
    assert ran >= least


@pytest.mark.parametrize("kind", ["deepseek_v3", "jamba", "qwen3_next", "gemma2", "llava"])
def test_each_kind_of_layer_is_kept(hf, kind):
    with torch.device("meta"):
        whole = hf._model_class(config := hf.load_config(kind, {}, None), None)._from_config(config)
    tiny, _ = hf.build(kind, size="tiny")
    assert {type(part) for part in tiny.modules()} == {type(part) for part in whole.modules()}
    assert set(getattr(tiny.config, "layer_types", None) or ()) == set(
        getattr(config, "layer_types", None) or ()
    )
    assert tiny.num_parameters() < whole.num_parameters() / 100


def test_a_size_that_is_given_stays(hf):
    model, _ = hf.build("llama", size="tiny", overrides={"intermediate_size": 72}, layers=3)
    assert [layer.mlp.up_proj.out_features for layer in model.model.layers] == [72] * 3
