# The empty variant: no model, operators, selections or patches.
