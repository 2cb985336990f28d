"""What `torch.compile` does with a model: Dynamo's graph breaks, and Inductor's verdicts."""
