"""Turn existing monkey patches into a manifest."""
