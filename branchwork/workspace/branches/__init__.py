"""A branch of a run's own: its worktree, its commits and their messages."""
