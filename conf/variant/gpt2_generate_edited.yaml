# That generate() with one expression edited for each break but the last, which ends its loop.
extends: [gpt2_generate]
patches: ["builtin:models/torchkiln_models/manifests/gpt2_generate.yaml"]
