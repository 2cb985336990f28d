"""Measure selective activation checkpointing on a model."""
