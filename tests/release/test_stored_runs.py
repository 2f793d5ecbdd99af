"""Runs that earlier releases stored read as they did then, resume to their end, and can be undone."""

import json
import subprocess

import pytest

import branchwork
from branchwork.cli import main
from branchwork.testing import ScriptedModel, ScriptedServer, call
from tests.release.stored_runs import STORED, files_in, restore
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, task_name, write

FINISHED = {"notes.txt": "ONE\ntwo\nthree\n", "a.txt": "alpha\n", "b.txt": "beta\n"}
PAUSED = ["v2/paused", "v2/parallel", "v2/best-of", "v2/evaluating"]
# Nothing here writes a.txt, and a conversation that has begun only submits, so the stored work has to be found.
GOING_ON = {
    "execute": by_task(A=submit(), B=steps(write("b.txt", "beta\n"), submit())),
    "choose": call("ATTEMPT_CHOICE", reason="Both are right.", attempt=2),
}


@pytest.fixture
def command(capsys):
    def command(*arguments, code=0):
        capsys.readouterr()
        exited, printed = main(list(arguments)), capsys.readouterr()
        assert code is None or exited == code, printed
        return printed.out

    return command


def known_to(then, now):
    """`now`, without the fields that have been added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: known_to(value, now[key]) for key, value in then.items() if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [known_to(*pair) for pair in zip(then, now, strict=True)]
    return now


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_reads_as_it_did(workspace, command, name):
    old = restore(name, workspace)
    if name == "v2/best-of":  # That release showed rivals at work as subtasks, each with its own usage.
        usage = old.shown["tasks"][0]["usage"] | {"calls": 5, "prompt_tokens": 5702, "completion_tokens": 76}
        old.shown["tasks"][0] |= {"subtasks": [], "action": "thinking", "usage": usage | {"total_tokens": 5778}}
    assert known_to(old.shown, json.loads(command("show", old.run, "--json", code=None))) == old.shown
    assert command("diff", old.run) == old.diff


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_has_a_report(workspace, command, tmp_path, name):
    old = restore(name, workspace)
    command("report", old.run, "-o", str(tmp_path / "report.html"))
    assert old.shown["goal"] in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PAUSED)
def test_a_paused_run_resumes_to_its_end_and_undo_keeps_what_the_user_made_meanwhile(workspace, put, command, name):
    old = restore(name, workspace)
    put("mine.txt", "mine\n")
    result = branchwork.resume(old.run, model=ScriptedModel(script(**GOING_ON)))
    assert (result.status, files_in(workspace)) == ("done", FINISHED | {"mine.txt": "mine\n"}), result.message
    assert [(task.name, task.status, task.attempts) for task in result.tasks] == [("A", "done", 1), ("B", "done", 1)]
    assert "mine.txt" not in result.files.created

    command("undo", old.run)
    assert files_in(workspace) == old.before | {"mine.txt": "mine\n"}


@pytest.mark.parametrize("name", ["v1/paused", "v1/resumed", "v1/reviewed", "v1/cancelled"])
def test_undo_keeps_what_the_user_made_while_the_first_release_stood_still(workspace, put, command, name):
    """It took no snapshot as it stopped, so a file that the run wrote just before may stay too."""
    old = restore(name, workspace)
    if not (workspace / "mine.txt").exists():
        put("mine.txt", "mine\n")
    if name == "v1/paused":
        assert branchwork.resume(old.run, model=ScriptedModel(script(**GOING_ON))).status == "done"
    command("undo", old.run, code=None)
    unsure = {} if name == "v1/reviewed" else {"b.txt": "beta\n"}
    assert files_in(workspace) == old.before | unsure | {"mine.txt": "mine\n"}

    command("undo", old.run, "--yes")
    assert files_in(workspace) == old.before


def test_an_evaluator_goes_on_from_its_stored_call_and_the_held_out_check_follows(workspace):
    model = ScriptedModel(script())
    result = branchwork.resume(restore("v2/evaluating", workspace).run, model=model)
    assert (stage(model.requests[0]), "alpha\nbeta" in model.requests[0].last) == ("judge", True)
    assert (result.status, [each.met for each in result.holdout]) == ("done", [True])
    assert [(each.keep, each.outcome) for each in result.tasks[0].milestones] == [(True, "checked")]


def test_a_rival_that_had_passed_is_not_made_again(workspace):
    model = ScriptedModel(script(**GOING_ON))
    assert branchwork.resume(restore("v2/best-of", workspace).run, model=model).status == "done"
    assert [task_name(seen)[0] for seen in model.requests if stage(seen) == "execute"].count("A") == 1


@pytest.mark.parametrize("name", ["v1/done", "v1/failed", "v2/done", "v2/failed", "v2/not-verified", "v2/paused"])
def test_undo_takes_back_a_stored_run_and_keeps_a_later_edit(workspace, put, command, name):
    old = restore(name, workspace)
    put("notes.txt", (workspace / "notes.txt").read_text() + "mine\n")
    command("undo", old.run)
    assert files_in(workspace) == old.before | {"notes.txt": old.before["notes.txt"] + "mine\n"}


@pytest.mark.parametrize("name", STORED)
def test_revert_brings_back_the_workspace_from_before_a_stored_run(workspace, command, name):
    old = restore(name, workspace)
    command("revert", old.run, "--yes")
    assert files_in(workspace) == (FINISHED if name == "v2/follow-up" else old.before)


def test_undo_leaves_the_repository_of_a_stored_run_clean(workspace, command):
    command("undo", restore("v2/done", workspace).run)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=workspace) == b""


def test_one_subtask_of_a_stored_run_is_undone_alone(workspace, command):
    old = restore("v2/done", workspace)
    command("undo", old.run, "--task", "1")
    assert files_in(workspace) == old.before | {"b.txt": "beta\n"}


@pytest.mark.parametrize("name", ["v1/failed", "v2/failed"])
def test_a_failed_run_is_retried_to_its_end(workspace, command, name):
    old = restore(name, workspace)
    with ScriptedServer(script(**GOING_ON)) as server:
        command("retry", old.run, "--task", "2", "--base-url", server.url, "--model", "scripted")
    assert files_in(workspace) == FINISHED


@pytest.mark.parametrize("broken", ["a.txt", "c.txt"])
def test_the_proof_of_a_follow_up_holds_until_its_own_work_or_the_earlier_work_breaks(workspace, put, command, broken):
    old = restore("v2/follow-up", workspace)
    command("verify", old.run)
    put(broken, "wrong\n")
    command("verify", old.run, code=1)


def test_undo_of_a_follow_up_leaves_the_earlier_run(workspace, command):
    command("undo", restore("v2/follow-up", workspace).run)
    assert files_in(workspace) == FINISHED


@pytest.mark.parametrize("name", ["v1/done", "v2/follow-up"])
def test_a_new_run_follows_up_a_stored_one_and_inherits_its_check(workspace, name):
    old = restore(name, workspace)
    work = script(plan=split(subtask("D", file("d.txt"))), execute=steps(write("d.txt"), submit()))
    model = ScriptedModel(work)
    result = branchwork.run("Write d.txt", workspace=workspace, after=old.run, checks=["test -s d.txt"], model=model)
    assert result.status == "done", result.message
    assert "grep -q alpha a.txt && grep -q beta b.txt" in [each.run for each in result.proof]
