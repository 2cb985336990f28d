# Keys, types and defaults come from the schema: torchkiln.runner.config.schema.Config.
defaults:
  - torchkiln_schema
  - _self_
  - variant: default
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
