# The defaults are those of the schema, ResolveOpsSettings. A project's conf/resolve_ops/default.yaml replaces this file.
