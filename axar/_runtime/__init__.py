"""The loop, its middleware chain, and the drivers that run it for sync, async and streaming callers."""
