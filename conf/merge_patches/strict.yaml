# Every check: the patches change no result of the model, and upstream is as `torchkiln lock` recorded it.
defaults: [default, _self_]

on_error: fail
verify: true
match_unpatched: true
on_drift: fail
