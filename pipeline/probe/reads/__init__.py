"""Observe what the model's processes read, so that the cache knows what a result depends on."""
