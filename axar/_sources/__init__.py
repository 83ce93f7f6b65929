"""Source documents, and finding cited values in them."""
