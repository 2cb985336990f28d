"""Record what a model computes, and compare two recordings."""
