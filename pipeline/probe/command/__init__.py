"""Runs the user's own command as the model, and lets a job watch it from inside each of its processes.

`supervisor` starts the command, and `startup` runs first in every Python below it. They meet in a `mailbox`.
"""
