# Every selected name must be checked and found.
defaults: [default, _self_]

unknown_operator: error
unknown_namespace: error
missing_kernel: error
