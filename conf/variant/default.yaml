# A small transformer, with a port's patches on it. Every key is optional.
model:
  factory: tinyformer.model.build   # returns (module, inputs)
  args: {layers: 2, width: 32}
  modes: [inference, training]

# Import roots: the upstream model `tinyformer`, and the port `tinyport` that patches it.
sources: [builtin:starter/src]
patches: [builtin:starter/patches/port.yaml]
flags: {fused_attention: true, check_finite: true}   # decided now, and folded away
flags_from: tinyport.settings.current                # asked at each call for any other flag

ops: [aten.argmax.default]                           # the application needs it; the model never calls it
save_ops: [aten.addmm.default]                       # kept by activation checkpointing
selections: [builtin:starter/selections/*.yaml]      # other models in the same binary
