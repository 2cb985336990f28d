"""The models behind torchkiln's built-in variants. Loaded by path, so nothing here imports torchkiln."""
