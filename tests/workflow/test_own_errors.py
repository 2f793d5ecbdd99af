"""An error in Branchwork's own code pauses the run, and costs the model nothing."""

import pytest

import branchwork
from branchwork.testing import ScriptedModel, call
from tests.scripts import file, script, split, steps, submit, subtask, write

PLAN = split(subtask("Work", file("a")))
ONE_TRY = {"max_attempts": 1, "max_repairs": 0}


class Writer(branchwork.BaseAgent):
    abilities = ("task_execution",)

    async def work(self, task, context):
        return await context.tools["write_file"](path="a", content="content")


@pytest.mark.parametrize(
    ("broken", "agents"),
    [
        ("branchwork.workspace.files.folder.Folder.writable", []),
        ("branchwork.workspace.files.folder.Folder.check_file", []),
        ("branchwork.agents.briefing.hunt.previews", []),
        ("branchwork.workspace.files.folder.Folder.writable", [Writer]),
        ("branchwork.agents.external.work_session.needs_approval", [Writer]),
    ],
)
def test_the_run_pauses_and_goes_on_once_the_error_is_mended(workspace, monkeypatch, broken, agents):
    def work(seen):
        return submit() if (workspace / "a").exists() else write("a")

    given = {"model": ScriptedModel(script(plan=PLAN, execute=work)), "workspace": workspace, "agents": agents}
    with monkeypatch.context() as patch:
        patch.setattr(broken, None)
        paused = branchwork.run("Write a", **given, **ONE_TRY)

    assert paused.status == "paused" and "Branchwork itself met an error" in paused.message
    assert "TypeError" in paused.message and "TypeError" not in paused.tasks[0].failure
    assert branchwork.resume(**given).status == "done"


@pytest.mark.parametrize("text", ["a\0b", "\ud800", "x" * 5_000, "", "[(", "~nobody/a", "/", "a/../..", "**/{"])
def test_awkward_arguments_are_the_models_to_mend(workspace, put, text):
    put("old", "text")
    calls = [
        call("read_file", path=text),
        call("list_files", path=text),
        call("list_files", pattern=text),
        call("search_files", pattern=text),
        call("search_files", pattern="e", path=text),
        call("search_files", pattern="e", glob=text),
        call("edit_file", path=text, old="a", new="b"),
        call("edit_file", path="old", old=text, new=text),
        call("edit_notebook", path=text, cell=0, source=text),
        call("calculate", expression=text),
        call("shell", command=text),
        call("python", code=text),
        write(text, text),
        write("a", text),
    ]
    model = ScriptedModel(script(plan=split(subtask("Work")), execute=steps(calls, submit())))
    result = branchwork.run("Try", model=model, workspace=workspace)
    assert result.status == "done", result.message
