# Upstream must be as `torchkiln lock` recorded it. For patches that are meant to change the results.
defaults: [default, _self_]

on_drift: fail
