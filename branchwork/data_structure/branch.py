"""The branch that a run works on."""

from branchwork.data_structure.base import Record

BRANCHES = "branches"
"""The folder of Branchwork's home that holds the runs' worktrees."""


class Branch(Record):
    """It is settled as the run starts. `checkout` is the user's workspace, and `top` the top of its working tree."""

    name: str
    base: str
    """The commit that the run starts from."""
    onto: str = ""
    """The branch that the user was on."""
    checkout: str
    top: str
    git_dir: str
    worktree: str
    """The run's own counterpart of `top`."""
    user: str
    email: str
    hooks: str = ""
    """Where the repository keeps its hooks, from its top, if that is among its files."""
    readable: tuple[str, ...] = ()
    """The folders outside the worktree that git and the hooks read."""
    notices: tuple[str, ...] = ()
    """What the user is warned of at the start."""
    private: tuple[str, ...] = ()
    """Paths that were brought along and go in no commit, although the branch does not ignore them."""


class Commit(Record):
    """One that the run made. With `undoes`, it takes the work of `task` back."""

    id: str
    subject: str
    task: str
    undoes: bool = False


class SetAside(Record):
    """A subtask's work that is not on the branch. `ref` names a commit that holds it."""

    task: str
    ref: str
