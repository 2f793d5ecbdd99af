import asyncio

import pytest

import branchwork
from branchwork.config.sources import default_home
from branchwork.data_structure.questions import Response
from branchwork.errors import UsageError
from branchwork.journal import undo
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel, call
from branchwork.workflow.runner import Retry
from tests.scripts import by_task, file, script, split, steps, submit, subtask, write
from tests.workflow.scenarios import events_of, plan, resume, start


def writer(line):
    return ScriptedModel(
        script(
            execute=by_task(
                notes=steps(write("notes.txt", line, append=True), submit()),
                report=steps(write("report.txt", line, append=True), submit()),
            )
        )
    )


def run_both(workspace, needs=None, **flags):
    (workspace / "notes.txt").write_text("mine\n")
    both = plan(subtask("notes", file("notes.txt")), subtask("report", file("report.txt"), needs=needs))
    return start(both, workspace, writer("first\n"), **flags)


def state(workspace):
    with Records(default_home()) as records:
        return records.state(records.find(None, workspace))


def revert(*arguments, **options):
    with Records(default_home()) as records:
        return undo.revert(records, *arguments, **options)


def files(workspace):
    return {path.name: path.read_text() for path in workspace.iterdir()}


def test_the_end_lists_the_files_and_diff_shows_the_run_or_one_subtask(workspace):
    result = run_both(workspace)
    (workspace / "later.txt").write_text("not the run's")

    assert (result.files.created, result.files.changed, result.files.deleted) == (("report.txt",), ("notes.txt",), ())
    whole, second = (undo.diff(default_home(), state(workspace), task) for task in ("0", "2"))
    assert " mine\n+first\n" in whole and "report.txt" in whole and "later.txt" not in whole
    assert "report.txt" in second and "notes.txt" not in second


def test_revert_goes_back_to_before_a_subtask_or_the_run_and_can_itself_be_undone(workspace):
    run_both(workspace)
    ended, after = state(workspace), files(workspace)

    saved = revert(ended, "2").saved
    assert files(workspace) == {"notes.txt": "mine\nfirst\n"}
    revert(ended)
    assert files(workspace) == {"notes.txt": "mine\n"}
    revert(ended, snapshot=saved)
    assert files(workspace) == after


@pytest.mark.parametrize(("revert", "kept"), [(True, ""), (False, "first\n")])
def test_a_retry_redoes_a_subtask_and_its_dependants_from_before_it_if_asked(workspace, revert, kept):
    run_both(workspace)
    result = resume(workspace, writer("second\n"), retry=Retry("1", revert=revert))

    assert (result.status, [task.attempts for task in result.tasks]) == ("done", [2, 2])
    assert files(workspace) == {"notes.txt": f"mine\n{kept}second\n", "report.txt": f"{kept}second\n"}


def test_after_a_retry_a_dependant_reverts_to_before_its_new_attempt(workspace):
    run_both(workspace)
    resume(workspace, writer("second\n"), retry=Retry("1", revert=True))
    revert(state(workspace), "2")
    assert files(workspace) == {"notes.txt": "mine\nsecond\n"}


def test_a_retry_does_not_revert_finished_work_that_it_would_not_redo(workspace):
    run_both(workspace, needs=[])
    resume(workspace, writer("second\n"), retry=Retry("1", revert=True))
    assert files(workspace) == {"notes.txt": "mine\nsecond\n", "report.txt": "first\n"}


def test_what_the_user_edits_while_the_run_waits_for_an_answer_is_not_the_runs(workspace):
    class Editing:
        async def respond(self, question, run):
            (workspace / "mine.txt").write_text("mine")
            return Response(action="accept")

    model = ScriptedModel(script(plan=split(subtask("A", file("a"))), execute=steps(write("a"), submit())))
    result = branchwork.run("Do it", workspace=workspace, model=model, human=Editing(), approve=True)
    assert (result.status, result.files.created) == ("done", ("a",))


@pytest.mark.parametrize(("by", "left"), [("user", "theirs\n"), ("shell", "new")])
def test_a_rewrite_from_an_old_reading_is_refused_unless_the_subtask_made_the_change(workspace, put, by, left):
    path = put("a", "old")
    command = call("shell", command="echo theirs > a" if by == "shell" else "true")

    def edit(event, state):
        if by == "user" and event.type == "call_finished" and event.name == "read_file":
            path.write_text("theirs\n")

    model = ScriptedModel(script(execute=steps(call("read_file", path="a"), command, write("a", "new"), submit())))
    start(plan(subtask("A")), workspace, model, (), edit)
    assert path.read_text() == left


def approving(workspace, answer, **flags):
    """A run whose user edits `a` while being asked whether the run may overwrite it."""

    class Editing:
        async def respond(self, question, run):
            (workspace / "a").write_text("mine")
            return answer()

    model = ScriptedModel(script(plan=split(subtask("A", file("a"))), execute=steps(write("a"), submit())))
    branchwork.run("Do it", workspace=workspace, model=model, human=Editing(), approve=True, **flags)


def test_an_edit_during_a_wait_that_is_interrupted_is_not_the_runs(workspace):
    def interrupt():
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        approving(workspace, interrupt)
    assert not undo.diff(default_home(), state(workspace))


@pytest.mark.parametrize("parallel", [1, 2])
def test_an_edit_that_an_approved_call_overwrites_is_in_a_snapshot(workspace, parallel):
    approving(workspace, lambda: Response(action="accept"), parallel=parallel)
    revert(state(workspace), snapshot=next(each.id for each in events_of(workspace) if each.type == "checkpoint"))
    assert files(workspace) == {"a": "mine"}


def test_a_revert_is_refused_in_a_busy_workspace_and_without_a_snapshot(workspace):
    run_both(workspace, snapshots=False)
    home, ended = default_home(), state(workspace)
    with Records(home) as other, other.hold_workspace(workspace), pytest.raises(UsageError, match="already working"):
        revert(ended)
    with pytest.raises(UsageError, match="has no snapshot"):
        revert(ended)
    with pytest.raises(UsageError, match="has no subtask '7'"):
        undo.diff(home, ended, "7")
