"""Run a user's patching function, and work out the manifest that it amounts to."""
