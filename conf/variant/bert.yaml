# A tiny BERT with random weights. Needs the `hf` extra.
model:
  factory: torchkiln_models.hf.build
  args:
    config: bert
    layers: 2
    overrides: {hidden_size: 64, intermediate_size: 128, num_attention_heads: 4, vocab_size: 256}
  modes: [inference, training]
save_ops: [aten.addmm.default]
