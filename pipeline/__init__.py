"""torchkiln: build PyTorch model variants, and check each result against the running model."""

__version__ = "0.2.0"
