# For a first look at a large port: bake what works, list the rest in failed.yaml, and do not run the model.
defaults: [default, _self_]

on_error: skip
verify: false
