"""What names mean in Python source that is never imported.

`finder` finds modules, `source` is one parsed module, and `index` follows names between modules.
"""
