"""Describe what the names of a running process lead to, so that two processes can be compared."""
