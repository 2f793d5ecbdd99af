"""Everything that talks to a model. No other package knows the `openai` and `anthropic` SDKs."""
