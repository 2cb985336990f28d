# The tiny GPT-2's generate(), whose checks of tensors' values break the graph.
extends: [gpt2]
model:
  factory: torchkiln_models.hf_generate.build
  modes: [inference]
save_ops: []
