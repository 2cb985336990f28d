# A project's conf/config.yaml takes this file's place, and is laid over the same base.
defaults:
  - torchkiln_base
  - _self_
