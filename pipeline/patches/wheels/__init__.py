"""Pack a run's baked source as wheels that need no torchkiln."""
