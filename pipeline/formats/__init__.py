"""Each stored document and each probe message, defined once, as a dataclass.

The probe loads these modules in the model's interpreter, so they import only the standard library.
The exception is `storage`, which reads and writes the files, and which the probe never imports.
"""
