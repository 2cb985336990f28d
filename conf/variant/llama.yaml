# A tiny Llama with random weights. Needs the `hf` extra.
model:
  factory: torchkiln_models.hf.build
  args:
    config: llama
    layers: 2
    overrides:
      hidden_size: 64
      intermediate_size: 128
      num_attention_heads: 4
      num_key_value_heads: 2
      vocab_size: 256
  modes: [inference, training]
# The pattern covers the attention kernel of every device.
save_ops: [aten.mm.default, "aten._scaled_dot_product_*"]
