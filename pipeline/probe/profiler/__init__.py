"""Record the operators that a model calls, and who calls them."""
