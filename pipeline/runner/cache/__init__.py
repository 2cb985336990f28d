"""Results kept with the evidence that they are still right."""
