"""Locks, and what upstream has changed since one was written."""
