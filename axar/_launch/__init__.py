"""From an agent to a run: the one entry point, the order of middleware, `using` and subagents."""
