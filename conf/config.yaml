# The pipeline is in torchkiln_base.yaml. A project's conf/config.yaml takes this file's place.
defaults:
  - torchkiln_base
  - _self_
