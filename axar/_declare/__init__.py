"""From a decorated class to a spec, and from a spec to a run."""
