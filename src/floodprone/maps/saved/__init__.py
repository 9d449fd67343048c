"""A fitted model as it is kept, and as it is matched to new inputs."""
