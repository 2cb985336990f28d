"""Change the text of Python files, and check and show the result. Nothing here knows what a patch is."""
