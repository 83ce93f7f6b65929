"""`axar check`: what works with a model, found by asking it."""
