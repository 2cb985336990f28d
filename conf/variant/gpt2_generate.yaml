# A tiny GPT-2's generate(), whose checks of tensors' values break the graph. Needs the `hf` extra.
model:
  factory: torchkiln_models.hf_generate.build
  args: {config: gpt2, size: tiny}
  modes: [inference]
