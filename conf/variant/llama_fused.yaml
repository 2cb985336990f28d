# Llama with a fused norm (aten::rms_norm) and a fused MLP. `variant.flags.fused=false` leaves both out.
extends: [llama]
patches: ["builtin:models/torchkiln_models/manifests/llama_fused.yaml"]
flags: {fused: true}
