# Really compile the model with Inductor, with no implicit fallback. Needs a C++ compiler.
defaults: [default, _self_]

compile: true
strict: true
