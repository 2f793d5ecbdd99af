"""The agents of a model with no native tools, whose functions are described in its prompt."""
