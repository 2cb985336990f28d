# Any transformers architecture, made tiny: choose it with variant.model.args.config. Needs the `hf` extra.
model:
  factory: torchkiln_models.hf.build
  args:
    config: llama
    size: tiny
