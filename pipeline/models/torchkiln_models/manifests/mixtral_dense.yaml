patches:
  - target: transformers.models.mixtral.modeling_mixtral.MixtralExperts.forward
    replace: torchkiln_models.mixtral_patches.dense_experts
    why: The loop over the chosen experts depends on data, which breaks the graph.
