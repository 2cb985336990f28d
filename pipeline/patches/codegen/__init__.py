"""The text of the baked files."""
