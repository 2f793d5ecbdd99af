"""Snapshots, diffs, undo and copies, on a private git store."""
