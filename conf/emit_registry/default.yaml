# The defaults are those of the schema, EmitRegistrySettings. A project's conf/emit_registry/default.yaml replaces this file.
