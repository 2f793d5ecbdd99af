import subprocess

import branchwork
from branchwork.testing import ScriptedModel, call
from tests.scripts import by_task, file, script, steps, submit, subtask, write

BRANCH = "night/work"


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit_all(folder, message="Start"):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message, "--allow-empty")


def history(folder, branch=BRANCH):
    """For each commit that main lacks, oldest first, the files that it changes."""
    commits = git(folder, "rev-list", "--reverse", f"main..{branch}").split()
    return [git(folder, "show", "--format=", "--name-only", commit).split("\n") for commit in commits]


def shell(command):
    return call("shell", command=command)


def writes(name):
    return steps(write(f"{name}.txt", name), submit(f"Wrote {name}."))


def plan(*names, **more):
    return branchwork.Plan(goal="Do it all", subtasks=[subtask(name, file(f"{name}.txt"), **more) for name in names])


def model(**scripts):
    """A subtask with no script of its own writes the file of its name."""
    return ScriptedModel(
        script(execute=lambda seen: by_task(**{seen.task_name: writes(seen.task_name)} | scripts)(seen))
    )


def run(folder, wanted, scripted=None, **keywords):
    return branchwork.run(plan=wanted, model=scripted or model(), workspace=folder, **{"branch": BRANCH} | keywords)


def hook(folder, text, name="pre-commit"):
    path = folder / name if "/" in name else folder / ".git/hooks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
