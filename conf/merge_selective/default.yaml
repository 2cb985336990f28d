# The defaults are those of the schema, MergeSelectiveSettings. A project's conf/merge_selective/default.yaml replaces this file.
