# Only the check of a back end, as for a survey of many models. Set `backend` beside it.
defaults: [default, _self_]

scan: []
trace: false
classify: false
