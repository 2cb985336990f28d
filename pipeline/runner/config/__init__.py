"""From files and overrides to a typed `Config`, by way of Hydra."""
