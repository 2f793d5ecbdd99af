"""What is to run in a copy never reaches the real workspace, whatever that holds."""

import os

import pytest

from branchwork.errors import UsageError
from branchwork.testing import ScriptedModel, call
from branchwork.workspace.history.copies import cloning, content
from tests.scripts import file, script, steps, submit, subtask, write
from tests.workflow.scenarios import plan, resume, start

SANDBOXES = ["bubblewrap", "landlock", "none"]


def proving(command, looking="true"):
    """The evaluator runs `looking` itself, and gives `command` as its proof."""
    verdict = call("MILESTONE_VERDICT", verdicts=[{"met": True, "evidence": "seen", "run": command}])
    judge = steps(call("shell", command=looking), verdict)
    choose = call("ATTEMPT_CHOICE", attempt=1, reason="first")
    return ScriptedModel(script(execute=steps(write("out.txt"), submit()), judge=judge, choose=choose))


def run(workspace, model, **flags):
    try:
        return start(plan(subtask("a", file("out.txt"))), workspace, model, **flags)
    except UsageError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_file_of_5_gb_is_in_the_copy_and_outlives_a_proof_that_removes_it(workspace, put, sandbox):
    with put("data/big.bin", "head").open("r+b") as big:
        big.seek(5 * 2**30)
        big.write(b"tail")
    whole = 'test "$(head -c4 data/big.bin)$(tail -c4 data/big.bin)" = headtail'
    result = run(workspace, proving(f"{whole} && rm -rf data && test -f out.txt", "rm -rf data"), sandbox=sandbox)
    assert result.status == "done"
    assert (workspace / "data/big.bin").stat().st_size == 5 * 2**30 + 4


@pytest.mark.parametrize("flags", [{}, {"best_of": 2}])
def test_with_no_room_for_a_copy_the_run_pauses_and_goes_on_once_there_is(workspace, put, monkeypatch, flags):
    put("data/big.bin", os.urandom(content.LARGE))
    model = proving("rm -rf data && test -f out.txt", "rm -rf data")
    with monkeypatch.context() as full:
        full.setattr(content, "LEFT_FREE", 2**60)
        full.setattr(content, "_share_blocks", lambda *_: False)
        result = run(workspace, model, sandbox="none", **flags)
    assert result.status == "paused"
    assert "cannot copy the workspace" in result.message and "data/big.bin" in result.message
    assert (workspace / "out.txt").exists() == (not flags)
    assert resume(workspace, model).status == "done"
    assert (workspace / "data/big.bin").exists()


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_nothing_is_written_through_a_large_ignored_folder_or_a_link(workspace, put, monkeypatch, sandbox):
    monkeypatch.setattr(cloning, "HEAVY_FILES", 1)
    put(".gitignore", "data/")
    kept = [put(name, "mine") for name in ("data/top", "data/raw/deep", "notes/today")]
    (workspace / "latest").symlink_to(workspace / "notes")
    harm = "echo x > data/top; rm -f data/raw/* latest/*; test -f out.txt"
    assert run(workspace, proving(harm, harm), sandbox=sandbox).status == "done"
    assert [path.read_text() for path in kept] == ["mine"] * 3
