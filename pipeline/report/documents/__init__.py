"""One module for each document of a run, with its section of the report and its part of `diff`."""
