# Gates for CI: no graph break, and no operator that Inductor lacks.
defaults: [default, _self_]

max_breaks: 0
max_missing_ops: 0
