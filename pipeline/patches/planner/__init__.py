"""From a manifest's records to the patches that can take effect, in order."""
