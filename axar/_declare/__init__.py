"""From a decorated class to a spec, and nothing else."""
