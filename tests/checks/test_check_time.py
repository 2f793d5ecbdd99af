import pytest

import branchwork
from branchwork.testing import ScriptedModel, call
from branchwork.workspace.sandbox import pace
from tests.scripts import script, split, steps, submit, subtask, write


@pytest.fixture
def run(workspace, monkeypatch):
    monkeypatch.setattr(pace, "LEAST_SECONDS", 1)

    def run(models_check, *calls, **keywords):
        plan = split(subtask("a", {"description": "It is there", "run": f"test -e a.txt && {models_check}"}))
        model = ScriptedModel(script(plan=plan, execute=steps(write("a.txt"), *calls, submit())))
        return branchwork.run("Do it", workspace=workspace, model=model, max_attempts=1, **keywords)

    return run


def test_a_models_check_that_hangs_gets_far_less_than_the_limit(run):
    result = run("sleep 900", checks=["true"])
    assert result.status == "failed" and "far longer than any command" in result.message


@pytest.mark.parametrize(
    ("calls", "checks"), [([], ["sleep 0.6"]), ([call("shell", command="sleep 0.6")], ["true"]), ([], [])]
)
def test_a_models_check_gets_the_time_that_the_projects_commands_need(run, calls, checks):
    assert run("sleep 1.2", *calls, checks=checks).tasks[0].status == "done"
