"""One check may build what the next one tests, wherever they run again."""

import subprocess

import pytest

from branchwork.cli import main
from tests.checks.replies import doing
from tests.scripts import write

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


def test_a_follow_up_does_not_pass_on_a_stale_build(built, run):
    result, _ = run(settings={"after": "last"}, execute=doing([write("source", "wrong")]))
    assert result.status == "paused"
