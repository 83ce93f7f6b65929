"""From an agent to a run: the one entry point, `using`, `bind`, subagents and handoffs."""
