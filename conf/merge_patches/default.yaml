# The defaults are those of the schema, MergePatchesSettings. A project's conf/merge_patches/default.yaml replaces this file.
