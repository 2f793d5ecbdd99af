"""One check may build what the next one tests, wherever they run again."""

import json
import subprocess

import pytest

import branchwork
from branchwork.cli import main
from branchwork.testing import ScriptedModel
from tests.checks.replies import doing
from tests.scripts import file, script, steps, submit, subtask, write

BUILD, TEST = "mkdir -p dist && cp source dist/app", "grep -q right dist/app"


@pytest.fixture(params=["checks", "holdout"])
def built(request, run, put):
    put(".gitignore", "dist/")
    settings = {"checks": [BUILD, TEST]} if request.param == "checks" else {"checks": [BUILD], "holdout": [TEST]}
    assert run(settings=settings, execute=doing([write("source", "right")]))[0].status == "done"
    return request.param


@pytest.mark.parametrize(("source", "stale", "code"), [("right", "wrong", 0), ("wrong", "right", 1)])
def test_verify_and_its_export_test_a_fresh_build(built, workspace, put, tmp_path, source, stale, code):
    put("source", source)
    put("dist/app", stale)
    assert main(["verify", "-C", str(workspace)]) == code
    if built == "checks":
        assert main(["verify", "-C", str(workspace), "--export", str(tmp_path / "proof")]) == 0
        assert subprocess.run([tmp_path / "proof/run.sh"], cwd=workspace, check=False).returncode == code
    assert (workspace / "dist/app").read_text() == stale


@pytest.mark.parametrize("checks", [[], [TEST]])
def test_a_follow_up_does_not_pass_on_a_stale_build(built, run, checks):
    result, _ = run(settings={"after": "last", "checks": checks}, execute=doing([write("source", "wrong")]))
    assert result.status == "paused"


@pytest.mark.parametrize(("source", "stale", "code"), [("right", "wrong", 0), ("wrong", "right", 1)])
def test_a_file_milestone_looks_at_the_fresh_build(workspace, put, source, stale, code):
    put(".gitignore", "dist/")
    milestones = [{"description": "It builds", "run": BUILD}, file("dist/app", "right")]
    plan = put("plan.yaml", json.dumps({"goal": "Build it", "subtasks": [subtask("a", *milestones)]}))
    model = ScriptedModel(script(execute=steps(write("source", "right"), submit())))
    assert branchwork.run(plan=plan, workspace=workspace, model=model).status == "done"
    put("source", source)
    put("dist/app", stale)
    assert main(["verify", "-C", str(workspace)]) == code


def test_held_out_checks_share_their_temp_folder(run, workspace):
    holdout = ["cp source $TMPDIR/app", "grep -q right $TMPDIR/app"]
    assert run(settings={"holdout": holdout}, execute=doing([write("source", "right")]))[0].status == "done"
    assert main(["verify", "-C", str(workspace)]) == 0
