# Mixtral with every expert run on every token, which leaves no graph break.
extends: [mixtral]
patches: ["builtin:models/torchkiln_models/manifests/mixtral_dense.yaml"]
save_ops: [aten.bmm.default]
