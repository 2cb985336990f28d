# A tiny GPT-2 with random weights. Needs the `hf` extra.
model:
  factory: torchkiln_models.hf.build
  args:
    config: gpt2
    layers: 2
    overrides: {n_embd: 64, n_head: 4, n_positions: 128, vocab_size: 256, bos_token_id: 1, eos_token_id: 2}
  modes: [inference, training]
# Its projections have a bias, and with dropout attention runs as two batched products.
save_ops: [aten.addmm.default, aten.bmm.default]
