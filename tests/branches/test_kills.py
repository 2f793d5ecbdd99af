"""`kill -9` before and after each thing that a commit, or setting work aside, does."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import branchwork
from branchwork.journal.log import Log
from branchwork.workspace.branches.git import Git
from branchwork.workspace.sandbox.jobs import OWNER
from tests.branches.support import BRANCH, git, history, hook, model, plan, run, shell
from tests.scripts import submit, turn

KEYWORDS = {"sandbox": "none", "max_attempts": 1, "max_refinements": 0, "verify": False}
WHOLE = [["a.txt", "a2.txt"], ["c.txt"]]
GIT_WRITES = ("read-tree", "commit-tree", "update-ref")
EVENTS = ("merged", "committed", "task_done", "task_failed", "work_set_aside")


def until_whole(command, ending):
    """Another subtask's kills may cut a call short any number of times."""
    return lambda seen: shell(command) if turn(seen) < 2 or "interrupted during this call" in seen.last else ending


def scripted():
    """One subtask commits by itself and then fails."""
    return model(
        a=until_whole("echo a | tee a.txt a2.txt", submit()),
        bad=until_whole("touch half; git add half; git commit -qnm half", submit(success=False)),
        c=until_whole("echo c > c.txt", submit()),
    )


def work_until_killed(repo, parallel, moments):
    """Start or resume in this process, and kill it at the first moment that has not had its kill yet."""

    def moment(name):
        name = f"{name} {OWNER.get()} {len(history(repo))}"
        if name not in moments.read_text().split("\n"):
            moments.write_text(f"{moments.read_text()}{name}\n")
            os.kill(os.getpid(), signal.SIGKILL)

    call, record = Git.__call__, Log.record

    def calling(self, *words, **more):
        said = call(self, *words, **more)
        if started and words[0] in GIT_WRITES:
            moment(" ".join(word for word in words if not set(word) <= set("0123456789abcdef")))
        return said

    def recording(self, *events):
        started.append(True)
        names = [f"{event.type} {event.task}" for event in events if event.type in EVENTS]
        for name in names:
            moment(f"before {name}")
        record(self, *events)
        for name in names:
            moment(f"after {name}")

    started = []
    Git.__call__, Log.record = calling, recording
    if moments.read_text():
        branchwork.resume(workspace=repo, model=scripted())
    else:
        run(repo, plan("a", "bad", "c", needs=[]), scripted(), parallel=parallel, **KEYWORDS)


def serve(repo, parallel, moments):
    """Forking spares each life the imports. This reports each death, and waits to be told to go on."""
    while True:
        if not (child := os.fork()):
            work_until_killed(Path(repo), int(parallel), Path(moments))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        if not sys.stdin.readline():
            return


@pytest.mark.timeout(300)
@pytest.mark.parametrize("parallel", [1, 3])
def test_a_kill_leaves_whole_verified_commits_only_and_resume_goes_on(repo, tmp_path, parallel):
    hook(repo, "true")
    moments, kills = tmp_path / "moments", 0
    moments.touch()
    program = "import sys; from tests.branches.test_kills import serve; serve(*sys.argv[1:])"
    words = [sys.executable, "-c", program, repo, str(parallel), moments]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as lives:
        while (code := int(lives.stdout.readline())) == -signal.SIGKILL:
            kills += 1
            commits = history(repo)
            assert all(commits.count(each) == 1 and each in WHOLE for each in commits), moments.read_text()
            lives.stdin.write("\n")

    result = branchwork.resume(workspace=repo)
    assert (code, [task.status for task in result.tasks]) == (0, ["done", "failed", "done"]), result.message
    assert kills > 20
    assert sorted(history(repo)) == WHOLE
    assert {result.tasks[0].commit, result.tasks[2].commit} == set(git(repo, "rev-list", f"main..{BRANCH}").split())
    assert git(repo, "show", "--format=", "--name-only", result.branch_details.set_aside[0].ref) == "half"
    assert git(repo, "fsck", "--no-dangling") == git(repo, "status", "--porcelain") == ""


def test_a_lock_that_a_crash_left_on_the_branch_is_cleared(repo):
    def on_event(event):
        if event.type == "submitted" and event.task == "1":
            (repo / f".git/refs/heads/{BRANCH}.lock").touch()

    assert run(repo, plan("a"), on_event=on_event, sandbox="none").status == "done"
    assert history(repo) == [["a.txt"]]


def test_prune_removes_the_worktree_of_a_run_that_was_killed_before_it_began(repo, command):
    dies = """
import branchwork, branchwork.workflow.branching as branching, sys
branching.uncommitted = lambda _: print(flush=True) or sys.stdin.read()
branchwork.run("Do it", branch="night/work")
"""
    branches = Path(os.environ["BRANCHWORK_HOME"], "branches")
    (branches / "of-another-journal").mkdir(parents=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", dies], cwd=repo, **pipes) as process:
        process.stdout.readline()
        command("prune", "--older-than", 0)
        being_made = list(branches.glob("*/*/README.md"))
        process.kill()
    assert being_made
    assert command("prune", "--older-than", 30).code == 0
    assert os.listdir(branches) == ["of-another-journal"]
