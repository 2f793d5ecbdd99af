"""The commands that go on with a run on a branch, look at it, or take it back."""

from pathlib import Path

from tests.branches.support import BRANCH, commit_all, git, history, model, plan, run, shell, writes
from tests.scripts import file, script, split, steps, submit, subtask, write
from tests.web.support import eventually, serving


def files_on(repo):
    return [name for name in git(repo, "ls-tree", "--name-only", BRANCH).split() if name.endswith(".txt")]


def test_the_ending_has_commands_that_work_and_the_checkout_finds_the_run(repo, command, endpoint):
    endpoint(script(plan=split(subtask("a", file("a.txt"))), execute=writes("a")))

    ran = command("run", "Write it", "--branch", BRANCH, "--json")

    assert (ran.code, ran.json["branch"], ran.json["tasks"][0]["commit"]) == (0, BRANCH, git(repo, "rev-parse", BRANCH))
    said = {name: rest.strip() for name, _, rest in (line.partition(":") for line in ran.err.splitlines())}
    assert "+a" in git(repo, *said["To see the commits"].split()[1:])
    assert said["For a pull request"].startswith(f"git push -u origin {BRANCH} && branchwork report")
    assert command("show", "--json").json["run_id"] == ran.json["run_id"]
    assert "+++ b/a.txt" in command("diff").out
    git(repo, *said["To merge them"].split()[1:])
    assert (repo / "a.txt").read_text() == "a"


def test_a_retry_adds_the_commit_that_was_missing(repo, command, endpoint):
    run(repo, plan("a", "b"), model(b=steps(write("junk"), submit())), max_attempts=1, max_refinements=0)
    server = endpoint(script(execute=writes("b")))
    assert command("retry", "--task", "2", "--base-url", server.url).code == 0
    assert history(repo) == [["a.txt"], ["b.txt"]]


def test_undo_takes_work_off_the_branch_with_a_new_commit(repo, command):
    result = run(repo, plan("a", "b"))

    assert command("undo", "--task", "1").code == 0
    assert (files_on(repo), git(repo, "log", "-1", "--format=%s", BRANCH)) == (["b.txt"], 'Revert "a"')
    shown = command("show", "--json").json
    assert [task["commit"] for task in shown["tasks"]] == [None, result.tasks[1].commit]
    assert command(*shown["undos"][0]["way_back"].split()[1:]).code == 0
    assert files_on(repo) == ["a.txt", "b.txt"]
    assert command("undo", "-C", repo).code == 0
    assert (files_on(repo), git(repo, "status", "--porcelain")) == ([], "")


def test_a_retry_that_reverts_starts_from_a_branch_without_the_work(repo, command, endpoint):
    run(repo, plan("a", "b"), model(b=steps(write("old.txt"), write("b.txt"), submit())))
    server = endpoint(script(execute=writes("b")))
    assert command("retry", "--task", "2", "--revert", "--base-url", server.url).code == 0
    assert (files_on(repo), history(repo)[-1]) == (["a.txt", "b.txt"], ["b.txt"])


def test_an_undo_of_a_paused_run_commits_none_of_its_unfinished_work(repo, command):
    def on_event(event):
        if event.type == "call_finished" and event.task == "3":
            command("pause")

    unfinished = steps(shell("echo more >> b.txt"), shell("sleep 1"), write("c.txt"), submit())
    assert run(repo, plan("a", "b", "c"), model(c=unfinished), on_event=on_event).status == "paused"

    assert command("undo", "--task", "1").code == 0
    assert (files_on(repo), git(repo, "show", f"{BRANCH}:b.txt")) == (["b.txt"], "b")


def test_the_page_starts_reads_and_undoes_a_run_on_a_branch(repo, endpoint):
    server = endpoint(script(plan=split(subtask("a", file("a.txt"))), execute=writes("a")))
    with serving(repo, server) as client:
        run_id = client.start(branch=BRANCH)
        assert client.reaches(run_id, "done")["tasks"][0]["commit"] == git(repo, "rev-parse", BRANCH)
        assert client.get(f"/runs/{run_id}/file", path="a.txt")["text"] == "a"
        eventually(lambda: client.launch(run_id)["phase"] == "stopped")
        client.post(f"/runs/{run_id}/undo")
    assert (history(repo), files_on(repo)) == ([["a.txt"], ["a.txt"]], [])


def test_a_follow_up_goes_on_from_the_branch_with_what_was_installed(repo):
    run(repo, plan("a"), model(a=steps(shell("mkdir node_modules; echo a | tee node_modules/new a.txt"), submit())))

    same = run(repo, plan("b"), branch=None, after="last", checks="test -f b.txt -a -f node_modules/new")
    other = run(repo, plan("c"), branch="more", after="last")

    assert (same.status, same.branch, history(repo)) == ("done", BRANCH, [["a.txt"], ["b.txt"]])
    assert (other.status, history(repo, "more")) == ("done", [["a.txt"], ["b.txt"], ["c.txt"]])
    assert git(repo, "status", "--porcelain") == ""


def test_verify_tests_the_branch_as_it_is_now(repo, command, put):
    put("node_modules/left/index.js")
    run(repo, plan("a"), checks="test -f a.txt -a -d node_modules/left")
    assert command("verify").code == 0

    git(repo, "switch", "-q", BRANCH)
    (repo / "a.txt").unlink()
    commit_all(repo)
    git(repo, "switch", "-q", "main")
    assert command("verify").code == 1


def test_the_summary_says_what_was_done_by_which_commit_and_what_is_open(repo, command):
    scripted = model(
        a=steps(write("a.txt"), submit("Ask @everyone <img src=x>")),
        b=steps(write("junk"), submit("No ``` way", success=False)),
    )
    result = run(repo, plan("a", "b", "c"), scripted, max_attempts=1, max_refinements=0)

    done, _, still_open = command("report", "--summary").out.partition("## What is open")

    assert "**The run failed,**" in done
    assert f"- {result.tasks[0].commit[:12]} A\n  - Result: Ask `@everyone` \\<img src=x\\>\n  - Checked: a.txt" in done
    assert (
        f"Subtask 2 (b) failed. Its work is in no commit here, and is kept as `refs/branchwork/{result.run_id}/2`"
        in still_open
    )
    assert "Subtask 3 (c) is not done." in still_open


def test_prune_removes_the_worktree_and_keeps_the_branch(repo, command):
    result = run(repo, plan("a"))
    assert command("prune", "--older-than", "0").code == 0
    assert (Path(result.workspace).parent.exists(), history(repo)) == (False, [["a.txt"]])


def test_a_follow_up_commits_nothing_that_fails_the_earlier_check_for_each_subtask(repo):
    run(repo, plan("a"), check_each="test ! -e b.txt")
    result = run(repo, plan("b"), branch=None, after="last", max_repairs=0)
    assert (result.status, history(repo)) == ("failed", [["a.txt"]])
