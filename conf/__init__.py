"""The built-in configuration, importable so that an installed package can find it."""
