"""Runs torch and the user's model in a child process.

The child loads this package by path, in an interpreter that may have nothing but torch. So it imports
only the standard library, torch, `formats` and `installation`. A job is a function from a request in
`formats` to its answer.
"""
