# A training step of an 8B Llama on fake tensors, which need no memory. Needs the `hf` extra.
model:
  factory: torchkiln_models.hf.build
  args:
    config: llama
    dtype: bfloat16
    batch: 2
    length: 4096
    overrides: {intermediate_size: 14336, num_key_value_heads: 8, vocab_size: 128256}
  modes: [training]
  optimizer: torch.optim.AdamW
  fake: true
