"""The sections that agents build their briefings from."""
