"""Run the model on baked source, and hold it against the same model patched in other ways."""
