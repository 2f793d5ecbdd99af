"""A command is not run again on files that it has passed on, and always is once anything may have changed."""

from functools import partial

import pytest

from branchwork.testing import ScriptedModel, call
from tests.scripts import by_task, script, steps, submit, subtask, write
from tests.workflow import scenarios
from tests.workflow.scenarios import plan

start = partial(scenarios.start, sandbox="none")  # The commands count their runs outside the workspace.
IN_PACKAGES = ["node_modules/a/lib/b.js", "node_modules/.pnpm/a/b.js", ".venv/lib/python3.12/site-packages/a/b.py"]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "runs"


def kept(log, command):
    return {"description": "it holds", "run": f"{command} && echo ran >> {log}", "keep": True}


@pytest.mark.parametrize("snapshots", [True, False])
@pytest.mark.parametrize("leaving", ["true", "date +%N > report"])
def test_a_check_passes_once_for_all_later_subtasks_that_change_nothing(workspace, put, log, leaving, snapshots):
    put(".gitignore", "report")
    tasks = plan(subtask("a", kept(log, f"test -f made && {leaving}")), subtask("b"), subtask("c"))
    model = ScriptedModel(script(execute=by_task(a=steps(write("made"), submit()), b=submit(), c=submit())))
    assert (start(tasks, workspace, model, snapshots=snapshots).status, log.read_text()) == ("done", "ran\n")


def test_a_proof_runs_once_for_a_subtask_and_the_goal(workspace, log):
    proof = {"met": True, "evidence": "seen", "run": f"test -f made && echo ran >> {log}"}
    model = ScriptedModel(
        script(execute=steps(write("made"), submit()), judge=call("MILESTONE_VERDICT", verdicts=[proof]))
    )
    assert (start(plan(subtask("a", "It works")), workspace, model).status, log.read_text()) == ("done", "ran\n")


@pytest.mark.parametrize("needed", ["made", "node_modules/a", "../outside"])
def test_it_runs_again_after_any_command_of_the_model(workspace, put, log, needed):
    put(needed)
    tasks = plan(subtask("a", kept(log, f"test -f {needed}")), subtask("b"))
    model = ScriptedModel(script(execute=by_task(a=submit(), b=steps(call("shell", command=f"rm {needed}"), submit()))))
    result = start(tasks, workspace, model, max_attempts=1, max_refinements=0)
    assert "must go on holding" in result.message


@pytest.mark.parametrize("needed", ["made", "data/ignored", *IN_PACKAGES])
def test_it_runs_again_after_an_edit_of_the_users(workspace, put, log, needed):
    put(".gitignore", "data/\nnode_modules/\n.venv/\n")
    put(needed, "right")
    tasks = plan(subtask("a", kept(log, f"grep -q right {needed}")), subtask("b"))
    model = ScriptedModel(script(execute=by_task(a=submit(), b=lambda _: (put(needed, "wrong"), submit())[1])))
    assert "must go on holding" in start(tasks, workspace, model, max_attempts=1, max_refinements=0).message


@pytest.mark.parametrize(
    "needed", ["node_modules/a", "web/node_modules/a", ".venv/lib/python3.12/site-packages/a", "out"]
)
@pytest.mark.parametrize("who", ["the user", "a check"])
def test_it_runs_again_once_a_package_or_an_empty_folder_has_gone(workspace, put, log, needed, who):
    put(".gitignore", "node_modules/\n.venv/\n")
    (workspace / needed).mkdir(parents=True)
    removes = {"description": "it is clean", "run": f"rm -rf {needed}" if who == "a check" else "true"}
    tasks = plan(subtask("a", kept(log, f"test -d {needed}")), subtask("b", removes), subtask("c"))
    meanwhile = (workspace / needed).rmdir if who == "the user" else lambda: None
    model = ScriptedModel(script(execute=by_task(a=submit(), b=lambda _: (meanwhile(), submit())[1], c=submit())))
    assert "must go on holding" in start(tasks, workspace, model, max_attempts=1, max_refinements=0).message


def test_it_passes_once_beside_installed_packages(workspace, put, log):
    put(".gitignore", "node_modules/\n.venv/\n")
    for path in IN_PACKAGES:
        put(path)
    test_a_proof_runs_once_for_a_subtask_and_the_goal(workspace, log)
