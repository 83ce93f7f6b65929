"""Tools for models and gateways that have no tool calling."""
