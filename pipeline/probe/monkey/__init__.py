"""Late monkey patches: the reference that baked source is compared with. Nothing here imports torch."""
