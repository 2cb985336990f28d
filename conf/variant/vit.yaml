# A tiny vision transformer with random weights. Needs the `hf` extra.
model:
  factory: torchkiln_models.hf.build
  args:
    config: vit
    layers: 2
    overrides: {hidden_size: 64, intermediate_size: 128, num_attention_heads: 4, image_size: 32, patch_size: 8}
  modes: [inference, training]
save_ops: [aten.addmm.default, "aten._scaled_dot_product_*"]
