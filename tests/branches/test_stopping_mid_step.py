"""A cancel, a pause or a changed protected path that comes at the worst moment of a step."""

import asyncio
import time

import pytest

import branchwork
from branchwork.config.sources import default_home
from branchwork.data_structure.questions import InboxMessage
from branchwork.journal.records import Records
from branchwork.testing import call
from branchwork.workflow import checkpoints, ending
from branchwork.workflow.runner import Retry
from branchwork.workspace.branches.worktree import Worktree
from branchwork.workspace.history.copies.merging_back import MergeBack
from branchwork.workspace.workspace import Workspace
from tests.branches.support import commit_all, history, model, plan, run, shell, writes
from tests.scripts import script, steps, submit, subtask, turn
from tests.workflow.playing import play

UNGUARDED = {"protect": ["README.md"], "sandbox": "none"}


def post(kind, seconds=0.5):
    with Records(default_home()) as records:
        records.journal.post(records.journal.runs()[0].id, InboxMessage(kind=kind))
    time.sleep(seconds)


def kinds(result):
    with Records(default_home()) as records:
        return [event.type for event in records.events(result.run_id)]


@pytest.fixture
def cancel_in(monkeypatch):
    """The function must be one that runs in a thread, so that the driver reads the letter meanwhile."""

    def patch(owner, name, seconds=0.5):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **more: (post("cancel", seconds), real(*given, **more))[1])

    return patch


def test_a_commit_that_has_begun_is_made_and_its_subtask_is_done(repo, cancel_in):
    def a(seen):
        if turn(seen):  # The branch has been made by now.
            cancel_in(Worktree, "move")
        return writes("a")(seen)

    result = run(repo, plan("a", "b"), model(a=a))
    assert [task.status for task in result.tasks] == ["done", "skipped"]
    assert history(repo) == [["a.txt"]] and "committed" in kinds(result)


def test_an_item_that_is_cancelled_before_its_commit_is_not_left_ticked(repo, put, cancel_in):
    put("tasks.md", "- [ ] a\n")
    commit_all(repo)
    cancel_in(Worktree, "signed_commit", seconds=3)
    result = run(repo, repo / "tasks.md")
    [listed] = default_home().glob("branches/*/*/tasks.md")
    assert (result.status, history(repo), listed.read_text()) == ("failed", [], "- [ ] a\n")


def test_a_merge_that_has_begun_is_recorded(repo, cancel_in):
    cancel_in(MergeBack, "write")
    result = run(repo, plan("a", "b", needs=[]), branch=None, parallel=2)
    assert len(result.files.created) == kinds(result).count("merged") > 0


def test_a_run_that_has_begun_to_end_ends_once(repo, cancel_in):
    cancel_in(ending, "clear_away")
    result = run(repo, plan("a"))
    assert (result.status, kinds(result).count("run_ended")) == ("done", 1)


def test_a_changed_protected_path_ends_a_run_that_was_about_to_pause(repo, monkeypatch):
    async def pausing(workspace, command, *given, **more):
        if command == "rm README.md":
            await asyncio.to_thread(post, "pause")
        return await real(workspace, command, *given, **more)

    real = Workspace.run
    monkeypatch.setattr(Workspace, "run", pausing)
    wanted = branchwork.Plan(goal="Do it", subtasks=[subtask("a", {"description": "Gone", "run": "rm README.md"})])
    result = run(repo, wanted, branch=None, **UNGUARDED)
    assert result.status == "failed" and "a protected path was changed" in result.message


def test_a_sibling_can_be_retried_after_a_protected_path_was_changed_in_a_copy(repo):
    scripted = model(a=steps(shell("sleep 60")), b=steps(shell("rm README.md"), submit()))
    run(repo, plan("a", "b", needs=[]), scripted, branch=None, parallel=2, **UNGUARDED)
    again = play(repo, script(execute=writes("a")), retry=Retry("1"), sandbox="none").result
    assert [task.status for task in again.tasks] == ["done", "failed"]


@pytest.mark.parametrize("kind", ["cancel", "pause"])
def test_background_commands_end_before_the_last_snapshot(repo, kind):
    def stop(_):
        post(kind)
        return shell("true")

    counting = call("shell", command="i=0; while :; do touch f$((i+=1)); sleep .01; done", background=True, timeout=1)
    result = run(repo, plan("a"), model(a=lambda seen: stop(seen) if turn(seen) else counting), branch=None)
    assert set(result.files.created) == {path.name for path in repo.glob("f*")} != set()


def test_a_cancel_during_the_snapshot_of_a_pause_still_ends_the_run(repo, cancel_in):
    def pausing(_):
        cancel_in(checkpoints, "account")
        post("pause")
        return shell("true")

    result = run(repo, plan("a"), model(a=pausing))
    assert (result.status, result.message) == ("failed", "The run was cancelled.")


def interrupted_in(monkeypatch, owner, name, **keywords):
    """Cancel a run's task three times while this function works."""

    async def main():
        def slow(*given, **more):
            for _ in range(3):
                loop.call_soon_threadsafe(running.cancel)
                time.sleep(0.1)
            return real(*given, **more)

        real, loop = getattr(owner, name), asyncio.get_running_loop()
        monkeypatch.setattr(owner, name, slow)
        running = asyncio.create_task(branchwork.arun(model=model(), **keywords))
        await asyncio.wait([running])
        assert running.cancelled()

    asyncio.run(main())
    with Records(default_home()) as records:
        return list(records.events(records.journal.runs()[0].id))


def test_a_merge_and_the_last_snapshot_outlast_any_number_of_interruptions(repo, monkeypatch):
    events = interrupted_in(monkeypatch, MergeBack, "write", plan=plan("a", "b", needs=[]), workspace=repo, parallel=2)
    assert "merged" in {event.type for event in events}
    assert events[-1].when == "stop" and len(events[-1].files.created) == 1


def test_a_run_that_is_interrupted_as_it_ends_still_notifies(repo, monkeypatch, tmp_path):
    notify = f"cat > {tmp_path}/told"
    events = interrupted_in(monkeypatch, ending, "clear_away", plan=plan("a"), workspace=repo, notify=notify)
    assert events[-1].status == "done" and "done" in (tmp_path / "told").read_text()
