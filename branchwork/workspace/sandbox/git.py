"""Making git work in the sandbox: the repository that a workspace belongs to, and the user's own settings."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Those that shape a commit. The rest may hold tokens, or name programs and keys that commands cannot reach.
_PASSED = re.compile(
    r"(user|author|committer)\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol)|pull\.(rebase|ff)"
    r"|safe\.directory|filter\.lfs\.\w+"
)

Entry = tuple[str, str]


@dataclass(frozen=True)
class Repository:
    """`top` is the top of the working tree, and `store` the folder with the objects, refs, hooks and configuration."""

    top: Path
    store: Path


def find_repository(workspace: Path) -> Repository | None:
    """A command can write a `.git` file, so one is believed only if the repository that it names points back."""
    top = next((folder for folder in (workspace, *workspace.parents) if os.path.lexists(folder / ".git")), None)
    home = Path(os.path.realpath(os.path.expanduser("~")))
    # A repository of dotfiles would open the whole home folder.
    if top is None or home.is_relative_to(top) or os.path.islink(top / ".git"):
        return None
    if os.path.isfile(top / ".git/HEAD"):
        return Repository(top, top / ".git")
    own = git_dir_of(top)
    if own.is_relative_to(workspace) or not os.path.isfile(own / "HEAD"):
        return None
    if own.parent.name == "worktrees" and _follow(own, _text(own / "gitdir")) == top / ".git":
        return Repository(top, own.parent.parent)
    submodule_of = dict(read_config(workspace, os.fsencode(_text(own / "config"))) or ()).get("core.worktree")
    return Repository(top, own) if submodule_of and _follow(own, submodule_of) == top else None


def git_dir_of(top: Path) -> Path:
    """The folder that holds a working tree's index."""
    return _follow(top, _text(top / ".git").removeprefix("gitdir: ") or ".git")


def git_program(workspace: Path) -> str | None:
    """Never one that a command could have put in the workspace."""
    folders = [f for f in os.get_exec_path() if os.path.isabs(f) and not Path(f).resolve().is_relative_to(workspace)]
    return shutil.which("git", path=os.pathsep.join(folders))


def write_user_settings(workspace: Path, home: Path, ignore_list: Path) -> None:
    """Give the commands' `home` the user's name, and a copy of their global ignore list. Call this before any runs."""
    entries = read_config(workspace, None) or []
    # In a sparse checkout, git would clear the marks on hidden files.
    ours = [("core.excludesfile", str(ignore_list)), ("sparse.expectfilesoutsideofpatterns", "true")]
    passed = (entry for entry in entries if _PASSED.fullmatch(entry[0]))
    (home / ".gitconfig").write_bytes(config_text([*passed, *ours]))
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    ignores = os.path.expanduser(dict(entries).get("core.excludesfile") or usual)
    # Without it, `git add -A` would commit what the user never does.
    if os.path.isabs(ignores) and os.path.isfile(ignores) and not Path(ignores).is_relative_to(workspace):
        with suppress(OSError):
            shutil.copyfile(ignores, ignore_list)


def config_text(entries: Iterable[Entry]) -> bytes:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value in entries:
        section, *middle, name = key.split(".")
        head = f"{section} {quoted('.'.join(middle))}" if middle else section
        lines.append(f"[{head}]\n{name} = {quoted(value)}\n")
    return os.fsencode("".join(lines))


def read_config(workspace: Path, text: bytes | None) -> list[Entry] | None:
    """The entries of `text`, or else of the user's own files. None if git cannot read them. This runs no hook."""
    if not (git := git_program(workspace)):
        return None
    # Only the user's settings depend on the repository, through includeIf.
    folder, source = (workspace, ["--global", "--includes"]) if text is None else (workspace.anchor, ["--file", "-"])
    try:
        listed = subprocess.run(
            [git, "config", *source, "--null", "--list"],
            cwd=folder,
            input=text or b"",
            capture_output=True,
            timeout=5,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    pairs = (entry.partition("\n") for entry in os.fsdecode(listed.stdout).split("\0") if entry)
    return [(key, value) for key, _, value in pairs]


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(100_000)).strip().replace("\0", "")
    return ""


def _follow(folder: Path, pointer: str) -> Path:
    return Path(os.path.realpath(folder / pointer))
