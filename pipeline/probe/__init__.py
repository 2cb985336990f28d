"""Runs torch and the user's model in a child process.

The child loads this package by path, so nothing in it may import the rest of torchkiln, or anything
beyond the standard library and torch. A job is a function from a JSON request to a JSON answer.
"""
