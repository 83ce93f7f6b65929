"""Reading a long text in chunks, and merging their answers."""
