"""Export the model to ExecuTorch, and run the program in its runtime."""
