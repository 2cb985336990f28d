# List the model's torch.compile graph breaks and what Inductor does with each operator, and write their registries.
_target_: torchkiln.stages.emit_registry.EmitRegistry

# The registry of graph breaks.
scan: [torch]          # files, folders, globs or packages whose calls declare graph breaks
baseline: torch        # the registry to extend: a file, torch for torch's own, or null to start empty
check: false           # fail if the baseline is out of date
functions: []          # the functions that declare a break; none: torch's `unimplemented` and its relatives
hint_module: torch._dynamo.graph_break_hints  # the file or module that holds the shared hint lists
ids: next              # a new entry's ID: next (the highest plus one), or name (derived, so that branches merge)

# The model.
trace: true            # trace it with Dynamo, for its graph breaks and its compiled graphs
classify: true         # find out what Inductor does with each operator
compile: false         # also compile the model with Inductor and compare it with eager; needs a C++ compiler
rtol: null             # relative tolerance of that comparison; null: half the digits of the model's coarsest dtype
atol: null             # absolute tolerance; null: as many digits of each tensor's largest element
strict: false          # in that compile, a missing operator is an error and not a fallback
max_breaks: null       # fail if the model has more graph breaks
max_recompiles: null   # fail if the model is recompiled more often
max_missing_ops: null  # fail if Inductor lacks more operators
dynamo: {}             # options of torch._dynamo.config
inductor: {}           # options of torch._inductor.config

# Another back end.
backend: null              # the operators that it has: files that list them, or mps, cuda or core_aten
max_backend_missing: null  # fail if it lacks more of the kernels that the model asks for
