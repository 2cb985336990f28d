# Bake monkey patches into source, and check the baked model against the monkey-patched one.
_target_: torchkiln.stages.merge_patches.MergePatches

on_error: fail             # skip: bake the patches that work, and list the others in failed.yaml
allow_packages: []         # packages that a target may resolve into, besides the one that it names
verify: true               # hold the bake to the variant's patcher and its model; with neither, check that it imports
accept_differences: []     # names at which baked source may differ from what the patcher does
accept_late_misses: false  # baked source may reach the aliases and subclasses that late patching misses
rtol: null                 # relative tolerance of that comparison; null: torch's default for the dtype
atol: null                 # absolute tolerance, likewise
match_unpatched: false     # the baked model must also give the results of the unpatched one
unpatched_rtol: null       # relative tolerance against the unpatched model; null: rtol
unpatched_atol: null       # absolute tolerance against the unpatched model; null: atol
unpatched_gradients: true  # false: gradients, and parameters after a step, need not match the unpatched model's
time: false                # time the patched step against the unpatched, and name a patch that makes it slower
bisect: true               # when a comparison fails, try subsets of the patches to name the cause
on_drift: warn             # an original differs from the manifest's lock: warn, fail or ignore
suggest_edits: true  # name the replacements that are edited copies, and write them as `edit` records
