"""A client of the Agent Client Protocol. Only `turn`, and what it imports, needs the extra `acp`."""
