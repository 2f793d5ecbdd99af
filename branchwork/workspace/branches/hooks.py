"""What is done in the sandbox for a commit: the repository's hooks, and keeping the stand-in repository in step."""

import os
import shlex
from pathlib import Path

from branchwork.workspace.branches.worktree import Worktree


def pre_commit_home(top: Path) -> list[Path]:
    """Where the pre-commit framework has installed its hooks, if the repository uses it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pre-commit")
    home = Path(os.environ.get("PRE_COMMIT_HOME") or cache).expanduser()
    return [home.resolve()] if (top / ".pre-commit-config.yaml").exists() and home.is_dir() else []


def find_hook(worktree: Worktree, name: str) -> Path | None:
    hooks = worktree.branch.hooks
    hook = worktree.root / hooks / name if hooks else worktree.stand_in / "hooks" / name
    return hook if hook.is_file() and os.access(hook, os.X_OK) else None


def in_step(worktree: Worktree, tip: str) -> str:
    """A command after which git, in the worktree, is on the branch at `tip`. No file changes."""
    ref = shlex.quote(worktree.ref)
    locks = " ".join(f'"$(git rev-parse --git-path {name}.lock)"' for name in ("index", "HEAD", ref))
    git = f"git -c core.hooksPath={os.devnull}"
    return f"rm -f {locks} && {git} symbolic-ref HEAD {ref} && {git} reset --quiet {tip}"


def is_in_step(worktree: Worktree, tip: str) -> bool:
    ref = worktree.stand_in / worktree.ref
    return ref.is_file() and ref.stat().st_size == len(tip) + 1 and ref.read_bytes().strip() == tip.encode()


def pre_commit(worktree: Worktree, hook: Path, tip: str, tree: str) -> str:
    """A command that runs the hook as git would, with all of the subtask's work staged."""
    return f"{in_step(worktree, tip)} && git read-tree --reset {tree} && {_call(worktree, hook)}"


def commit_msg(worktree: Worktree, hook: Path) -> str:
    """A command that has the hook look at the message in $MESSAGE, and prints that as the hook left it."""
    return (
        'file="$(mktemp)" && cat "$MESSAGE" > "$file" && '
        f'if said="$({_call(worktree, hook)} "$file" 2>&1)"; then cat "$file"; else echo "$said"; false; fi'
    )


def _call(worktree: Worktree, hook: Path) -> str:
    homes = "".join(f"PRE_COMMIT_HOME={shlex.quote(str(home))} " for home in pre_commit_home(Path(worktree.branch.top)))
    return f"cd {shlex.quote(str(worktree.root))} && {homes}{shlex.quote(str(hook))}"
