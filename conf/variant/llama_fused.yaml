# Llama with its norm as one operator, aten::rms_norm. `variant.flags.fused=false` leaves the patch out.
extends: [llama]
patches: ["builtin:models/torchkiln_models/manifests/llama_fused.yaml"]
flags: {fused: true}
