# Merge the model's operators with other models' selections, and write the files that a selective build takes.
_target_: torchkiln.stages.merge_selective.MergeSelective

unknown_operator: error       # a name that its namespace does not have: error, warn or ignore
unknown_namespace: warn       # a name whose namespace is not installed here: error, warn or ignore
missing_kernel: error         # ExecuTorch: an operator that no kernel library serves: error, warn or ignore
kernel_libraries: [portable]  # ExecuTorch: the libraries that will be linked: the wheel's by name, or YAML files
executorch_release: null      # ExecuTorch: the release that will be built; null: the installed one
