"""`review` hunts for faults in a change that someone else made, and changes nothing."""

import json
import os
import subprocess

import pytest

import branchwork
from branchwork.cli import main
from branchwork.report.findings import findings_markdown
from branchwork.testing import ScriptedServer, call
from tests.findings.hunting import RIGHT, everything_in, fault, holds, in_turn, reviewed, verdict
from tests.scripts import script, steps, submit, write

WRONG = fault("2 + 2 gives 0 <b>", "python3 -c 'import calc; assert calc.add(2, 2) == 4'")


def test_a_branch_is_tested_by_its_commit_messages_and_nothing_changes(workspace, git):
    before = everything_in(workspace)
    judge = steps(call("shell_before", command="cat calc.py old.py"), verdict(WRONG))
    run = reviewed(workspace, base="main", judge=judge, checks=["touch litter"])

    first, second = run.requests
    assert "Speed up add" in first.text and "+    return a - b" in first.text and "old.py (deleted" in first.text
    assert second.last.strip() == f"{RIGHT}gone = 1"
    assert (run.result.status, run.findings, everything_in(workspace)) == ("failed", [("F1", "0", "open")], before)


def test_what_the_base_has_gained_since_is_no_part_of_it(workspace, git, put):
    git("switch", "main")
    put("later.py", "later = 1\n")
    git("add", "-A")
    git("commit", "-m", "Later")
    git("switch", "topic")
    run = reviewed(workspace, "Make add faster", base="main")
    assert run.result.status == "done" and "later.py" not in run.requests[0].text
    assert "Speed up add" in run.requests[0].text


def test_with_no_base_it_is_the_uncommitted_work(workspace, git, put):
    put("new file é.py", "fresh = 1\n")
    put("staged.py", "staged = 1\n")
    put("build/out.js", "built\n")
    git("add", "staged.py")
    (only,) = reviewed(workspace).result.examined
    assert [part.path for part in only.parts] == ["new file é.py", "staged.py"]


def test_a_folder_of_a_repository_is_reviewed_by_itself(workspace, git, put):
    put("app/kept.py", "kept = 1\n")
    git("add", "-A")
    git("commit", "-m", "Add an app")
    put("app/kept.py", "kept = 2\n")
    put("calc.py", "outside = 1\n")
    assert "-kept = 1\n+kept = 2" in reviewed(workspace / "app").requests[0].text
    assert "kept.py (created" in reviewed(workspace / "app", base="main").requests[0].text


def test_a_failing_check_is_a_finding_and_the_hunt_goes_on(workspace, git):
    run = reviewed(workspace, base="main", checks=["test -f old.py"], judge=verdict(WRONG))
    assert (run.result.status, [each.run for each in run.result.findings]) == (
        "failed",
        [WRONG["run"], "test -f old.py"],
    )


def test_concerns_fail_nothing(workspace, git):
    run = reviewed(workspace, base="main", judge=verdict(concerns=["It has no test."]))
    assert (run.result.status, run.findings, run.stages) == ("done", [("F1", "0", "concern")], ["judge"])


def test_fix_mends_the_faults_and_undo_takes_back_only_that(workspace, git):
    execute = steps(write("calc.py", RIGHT), submit(answer="Mended."))
    run = reviewed(workspace, base="main", fix=True, execute=execute, judge=in_turn(verdict(WRONG), verdict()))
    assert (run.result.status, run.findings, run.result.answer) == ("done", [("F1", "0", "fixed")], "Mended.")
    assert WRONG["run"] in run.seen("execute")[0].text

    assert main(["undo", "-C", str(workspace)]) == 0
    assert git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({}, "nothing to review"),
        ({"base": "mian"}, "names no commit"),
        ({"base": "--all"}, "names no commit"),
        ({"base": "a\0"}, "NUL character"),
    ],
)
def test_there_must_be_a_change(workspace, git, keywords, cause):
    with pytest.raises(branchwork.UsageError, match=cause):
        reviewed(workspace, **keywords)


def test_it_needs_a_repository(workspace):
    with pytest.raises(branchwork.UsageError, match="in no git repository"):
        reviewed(workspace)


def test_the_command_prints_each_findings_command_and_verify_tells_when_it_is_mended(workspace, git, put, capsys):
    def printed(*flags):
        with ScriptedServer(script(judge=verdict(WRONG))) as server:
            model = ["--base-url", server.url, "--model", "scripted", "--call-mode", "tools"]
            assert main(["review", "--base", "main", "-C", str(workspace), *model, *flags]) == 1
        said = capsys.readouterr()
        assert "failed (the review found 1 fault)" in said.err and "Earlier checks" not in said.err
        return said.out

    assert f"$ {WRONG['run']}" in printed()
    assert "### F1: 2 + 2 gives 0 \\<b\\>" in printed("--markdown")
    assert [(each["id"], each["run"]) for each in json.loads(printed("--json"))["findings"]] == [("F1", WRONG["run"])]
    assert main(["verify", "-C", str(workspace)]) == 1
    put("calc.py", RIGHT)
    assert main(["verify", "-C", str(workspace)]) == 4


def test_what_a_sparse_checkout_leaves_out_was_not_deleted(workspace, git, put):
    put("far/away.py", "away = 1\n")
    git("add", "-A")
    git("commit", "-m", "Add more")
    git("sparse-checkout", "set", "near")
    put("calc.py", RIGHT)
    assert [part.path for part in reviewed(workspace).result.examined[0].parts] == ["calc.py"]


def test_line_ends_that_are_set_above_the_workspace_are_no_change(workspace, git, put):
    put(".gitattributes", "*.bat text eol=crlf\n")
    os.utime(put("app/run.bat", "one\r\n"), (1e9, 1e9))
    git("add", "-A")
    git("commit", "-m", "Add an app")
    put("app/new.py", "new = 1\n")
    assert [part.path for part in reviewed(workspace / "app").result.examined[0].parts] == ["new.py"]


def test_a_file_may_have_become_a_folder_or_a_link(workspace, git, put):
    put("old.py/inner.py", "inner = 1\n")
    (workspace / "calc.py").unlink()
    (workspace / "calc.py").symlink_to("old.py/inner.py")
    judge = steps(call("shell_before", command="cat calc.py old.py"), verdict())
    assert reviewed(workspace, base="main", judge=judge).requests[1].last.strip() == f"{RIGHT}gone = 1"
    assert (workspace / "old.py/inner.py").read_text() == "inner = 1\n"


def test_a_review_that_fails_with_no_finding_says_why_in_markdown(workspace, git):
    run = reviewed(workspace, base="main", judge=verdict(fault("it races", "true")))
    assert run.result.status == "failed" and "it races" in findings_markdown(run.result)


@pytest.mark.parametrize("place", ["top", "subfolder", "worktree"])
def test_an_exported_check_changes_neither_the_work_nor_the_next_check(workspace, git, put, tmp_path, place):
    put("app/calc.py", RIGHT)
    git("add", "-A")
    git("commit", "-m", "Add an app")
    git("worktree", "add", tmp_path / "linked")
    root = {"top": workspace, "subfolder": workspace / "app", "worktree": tmp_path / "linked"}[place]
    (root / "calc.py").write_text("uncommitted = 1\n")
    old = holds("it had add", "git show HEAD:./calc.py > calc.py && grep add calc.py && { git add -A || true; }")
    reviewed(root, judge=verdict(old, holds("it is new", "grep uncommitted calc.py")))
    assert main(["verify", "-C", str(root), "--export", str(tmp_path / "proof")]) == 0

    before = everything_in(tmp_path)
    ran = subprocess.run([tmp_path / "proof/run.sh"], cwd=root, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("ok      it had add\nok      it is new\n", "")
    assert {path: text for path, (text, _) in everything_in(tmp_path).items()} == {
        path: text for path, (text, _) in before.items()
    }


def test_a_command_with_the_workspaces_full_path_goes_back_to_its_evaluator(workspace, git):
    judge = steps(verdict(WRONG | {"run": f"cd {workspace} && {WRONG['run']}"}), verdict(WRONG))
    run = reviewed(workspace, base="main", judge=judge)
    assert "relative paths" in run.requests[1].last and run.result.findings[0].run == WRONG["run"]
