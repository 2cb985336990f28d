"""Runs stages in order: configuration, cache, run folders, sweeps and reproduction."""
