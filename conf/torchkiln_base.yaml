# The pipeline. A project's conf/config.yaml is laid over this file.
defaults:
  - torchkiln_schema  # the other top-level keys, with their types and defaults
  - _self_
  - variant: default  # what is built: variant/NAME.yaml
  # Each stage's class and settings are in STAGE/default.yaml. `STAGE=NAME` picks a preset beside it.
  - resolve_ops: default
  - merge_selective: default
  - merge_patches: default
  - emit_registry: default
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  # Unused here, and read again for every job of a sweep.
  - override hydra/help: null
  - override hydra/hydra_help: null
  - override hydra/output: null
  - override hydra/env: null

# The stages that run, in order. To add your own, write conf/NAME/default.yaml and list NAME here.
stages: [resolve_ops, merge_selective, merge_patches, emit_registry]

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-${run_id:}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}-${run_id:}
    subdir: ${variant.name}
  job:
    chdir: false
  # The runner writes .hydra/ itself, once it owns the folder and has taken secrets out.
  output_subdir: null
