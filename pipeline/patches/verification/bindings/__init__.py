"""Hold what the names of baked source lead to against the port's own patcher, with no model."""
