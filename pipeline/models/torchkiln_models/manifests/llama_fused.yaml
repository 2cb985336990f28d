patches:
  - target: transformers.models.llama.modeling_llama.LlamaRMSNorm.forward
    replace: torchkiln_models.llama_patches.fused_rms_norm
    when: flags.fused
    why: One operator in place of six, so that a back end can use its fused kernel.
  - target: transformers.models.llama.modeling_llama.LlamaMLP.forward
    replace: torchkiln_models.llama_patches.fused_mlp
    when: flags.fused
    why: One large matrix product in place of two.
