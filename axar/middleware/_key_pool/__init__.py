"""Several keys for one endpoint, and a queue in front of them."""
