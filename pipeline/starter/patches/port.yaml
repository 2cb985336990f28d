patches:
  # A function.
  - target: tinyformer.layers.activation
    replace: tinyport.kernels.fused_gelu
    why: the device has no erf

  # A function, under a flag that the variant decides at build time.
  - target: tinyformer.layers.attend
    replace: tinyport.kernels.fused_attend
    when: flags.fused_attention
    why: the scores are never held in memory

  # A method, under a flag that `flags_from` supplies at each call.
  - target: tinyformer.layers.Norm.forward
    replace: tinyport.kernels.rsqrt_forward
    when: flags.fast_rsqrt
    why: division is slow on the device

  # A class.
  - target: tinyformer.layers.FeedForward
    replace: tinyport.kernels.FlatFeedForward
    why: the device multiplies matrices only

  # A wrapper: a function from the original to what takes its place.
  - target: tinyformer.model.Transformer.forward
    wrap: tinyport.kernels.check_finite
    when: flags.check_finite
    why: the device overflows in silence
