"""What runs in the sandbox's own processes. It imports the standard library and itself, nothing else."""
