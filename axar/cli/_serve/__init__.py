"""`axar serve`."""
