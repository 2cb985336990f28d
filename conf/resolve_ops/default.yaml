# Find the operators that the model calls, and measure what activation checkpointing keeps.
_target_: torchkiln.stages.resolve_ops.ResolveOps

checkpoint:            # how variant.save_ops is measured
  modules: []          # modules to checkpoint, by path or class name, with wildcards; none: the repeated blocks
  budget: null         # propose the operators to save within this memory: 512MB, 2GiB or 40%
  peak: null           # or propose a plan for each block within this peak of a training step: 24GB or 60%
  measure: true        # run the model to measure; the policy file is written either way
  fail_on_dead: false  # fail, and not only warn, if an entry of variant.save_ops never takes effect

export:                     # how model.pte is checked, under `runtime: executorch`
  run: true                 # run each method in ExecuTorch's runtime, and compare it with eager mode
  tolerance: null           # of each output's largest element; null: half the digits of the model's coarsest dtype
  quantized_tolerance: 0.2  # of each output's norm, if the program is quantised
