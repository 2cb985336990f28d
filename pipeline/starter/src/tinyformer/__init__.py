"""A small transformer. It stands for upstream's code, which a port patches and never edits."""
