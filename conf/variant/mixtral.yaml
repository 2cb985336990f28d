# A tiny Mixtral with random weights. Its loop over the experts breaks the graph. Needs the `hf` extra.
model:
  factory: torchkiln_models.hf.build
  args:
    config: mixtral
    layers: 2
    experts: eager
    overrides:
      hidden_size: 64
      intermediate_size: 128
      num_attention_heads: 4
      num_key_value_heads: 2
      num_local_experts: 4
      vocab_size: 256
  modes: [inference, training]
save_ops: [aten.mm.default, "aten._scaled_dot_product_*"]
