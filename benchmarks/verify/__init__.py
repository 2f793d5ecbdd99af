"""Faults that `branchwork review` finds in real history. README.md has the method."""
