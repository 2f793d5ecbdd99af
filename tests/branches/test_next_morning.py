"""A person merges, rebases or cuts a run's branch, and then goes on with it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import branchwork
from branchwork.errors import UsageError
from tests.branches.support import BRANCH, commit_all, git, history, model, plan, run, shell, writes
from tests.scripts import file, script, steps, submit, subtask, write

GIVES_UP = steps(write("b.txt"), submit(success=False))
ONCE = {"max_attempts": 1, "max_refinements": 0}


def interrupted(repo, wanted, task="1"):
    """A run is stopped with this subtask's work in hand."""

    def on_event(event):
        if event.type == "submitted" and event.task == task:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(repo, wanted, on_event=on_event)


def rebase(repo):
    git(repo, "rebase", "-q", "main", BRANCH)
    git(repo, "switch", "-q", "main")


@pytest.mark.parametrize("merge", [("merge", BRANCH), ("merge", "--squash", BRANCH), ("cherry-pick", f"..{BRANCH}")])
def test_the_night_after_a_merge_builds_on_what_the_user_has_now(repo, put, merge):
    put("tasks.md", "- [ ] a\n- [ ] b\n")
    commit_all(repo)
    run(repo, repo / "tasks.md")
    put("meanwhile.txt", "mine")
    commit_all(repo)
    git(repo, *merge)
    commit_all(repo, "Merged")
    put("tasks.md", "- [x] a\n- [x] b\n- [ ] c\n")
    commit_all(repo)

    run(repo, repo / "tasks.md", model(c=steps(shell("cat meanwhile.txt > c.txt"), submit())))

    assert (history(repo), git(repo, "status", "--short")) == ([["c.txt", "tasks.md"]], "")
    git(repo, "merge", "--ff-only", BRANCH)
    assert (repo / "c.txt").read_text() == "mine"


def test_a_night_with_no_commit_does_not_hold_the_next_one_back(repo, put):
    run(repo, plan("b"), model(b=GIVES_UP), **ONCE)
    before = git(repo, "rev-parse", BRANCH)
    put("mended.txt")
    commit_all(repo)
    with pytest.raises(UsageError):
        run(repo, plan("b"), protect=["missing"])
    assert git(repo, "rev-parse", BRANCH) == before
    assert run(repo, plan("b"), checks="test -f mended.txt").status == "done"

    git(repo, "reflog", "delete", f"{BRANCH}@{{{git(repo, 'reflog', BRANCH).count(chr(10))}}}")  # The oldest expires.
    git(repo, "merge", BRANCH)
    commit_all(repo)
    run(repo, plan("c"))
    assert git(repo, "rev-parse", f"{BRANCH}^") == git(repo, "rev-parse", "main")


@pytest.mark.parametrize("made_by", ["the user", "a run"])
def test_a_branch_of_the_users_or_with_unmerged_work_stays_where_it_is(repo, made_by):
    git(repo, "branch", BRANCH) if made_by == "the user" else run(repo, plan("a"))
    before = git(repo, "rev-parse", BRANCH)
    commit_all(repo)
    result = run(repo, plan("b"))
    assert git(repo, "rev-parse", f"{BRANCH}^") == before
    assert any("lacks 1 of the commits of main" in each for each in result.warnings)


@pytest.mark.parametrize("pruned", [False, True])
def test_an_undo_after_a_rebase_keeps_what_the_rebase_brought(repo, put, command, pruned):
    put("a.txt", "".join(f"{n}\n" for n in range(20)))
    commit_all(repo)
    run(repo, plan("a", "b"), model(a=steps(shell("sed -i 1s/0/first/ a.txt"), submit())))
    put("a.txt", (repo / "a.txt").read_text() + "last\n")
    commit_all(repo)
    rebase(repo)
    if pruned:
        git(repo, "reflog", "expire", "--expire=now", "--all")
        git(repo, "gc", "-q", "--prune=now")
    assert command("undo").code == 0
    assert git(repo, "diff", "main", BRANCH) == ""


def test_the_summary_names_the_commits_that_the_branch_has_now(repo, put, command, endpoint):
    run(repo, plan("a", "b"))
    put("meanwhile.txt")
    commit_all(repo)
    rebase(repo)
    first, second = git(repo, "rev-list", "--reverse", f"main..{BRANCH}").split()
    said = command("report", "--summary").out
    assert f"- {first[:12]} A\n  - Result" in said and f"- {second[:12]} B\n" in said and "no longer" not in said

    git(repo, "branch", "-f", BRANCH, first)
    still_open = command("report", "--summary").out.partition("## What is open")[2]
    assert "no longer on the branch" in still_open and "subtask 2" in still_open and "subtask 1" not in still_open

    server = endpoint(script(execute=writes("b")))
    tasks = command("retry", "--task", "2", "--base-url", server.url, "--json").json["tasks"]
    assert [task["commit"] for task in tasks] == git(repo, "rev-list", "--reverse", f"main..{BRANCH}").split()


def test_verify_tests_what_a_failed_run_has_committed(repo, command):
    half = subtask("b", file("b.txt"), file("never.txt"))
    result = run(repo, branchwork.Plan(goal="Do it all", subtasks=[subtask("a", file("a.txt")), half]), **ONCE)
    ran = command("verify")
    assert (result.status, ran.code, "a.txt" in ran.out, "b.txt" in ran.out) == ("failed", 4, True, False)


def test_an_earlier_run_does_not_go_on_beside_a_later_one(repo, command):
    interrupted(repo, plan("b"))
    earlier, refusals = command("runs", "--json").json[0]["id"], []

    def on_event(event):
        if event.type == "submitted" and event.task == "1":
            with ThreadPoolExecutor() as pool:
                again = pool.submit(branchwork.resume, earlier, workspace=repo, model=model())
                refusals.append(str(again.exception()))

    run(repo, plan("a"), on_event=on_event)
    assert "is working on the branch" in refusals[0] and history(repo) == [["a.txt"]]


def test_a_subtask_that_is_dropped_at_work_is_not_said_to_have_failed(repo, command):
    interrupted(repo, plan("a", "b"))
    assert command("skip", "--task", "1").code == 0
    result = branchwork.resume(workspace=repo, model=model())
    assert (result.status, history(repo), len(result.branch_details.set_aside)) == ("done", [["b.txt"]], 1)
    still_open = command("report", "--summary").out.partition("## What is open")[2]
    assert "Subtask 1 (a) was dropped" in still_open and "failed" not in still_open


def test_no_commit_goes_on_a_branch_that_is_being_rebased(repo, put):
    interrupted(repo, plan("a", "b"), task="2")
    git(repo, "-c", "sequence.editor=echo break >>", "rebase", "-qi", "main", BRANCH)
    paused = branchwork.resume(workspace=repo, model=model())
    assert paused.status == "paused" and "is being rebased" in paused.message
    git(repo, "rebase", "--abort")
    git(repo, "switch", "-q", "main")
    assert (branchwork.resume(workspace=repo, model=model()).status, history(repo)) == ("done", [["a.txt"], ["b.txt"]])


def test_the_message_tells_of_a_commit_that_was_cut_from_the_branch(repo, tmp_path):
    def on_event(event):
        if event.type == "began" and event.task == "2" and not cut:
            cut.append(git(repo, "update-ref", f"refs/heads/{BRANCH}", "main"))

    cut = []
    run(repo, plan("a", "b"), on_event=on_event, notify=f"cat > {tmp_path}/message")
    assert "Warning: these commits are no longer on the branch" in (tmp_path / "message").read_text()


def test_the_summary_says_nothing_of_where_the_boxes_are_ticked(repo, put, command):
    put("tasks.md", "- [ ] a\n")
    assert any("your own file" in each for each in run(repo, repo / "tasks.md").warnings)
    assert "your own file" not in command("report", "--summary").out


def test_the_summary_says_what_was_left_out_of_the_list(repo, put, command):
    put("tasks.md", "- [ ] a\n- [?] b\n")
    run(repo, repo / "tasks.md")
    assert "left out" in command("report", "--summary").out
