"""Subtasks that run side by side, each in its own copy."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from branchwork.config.sources import journal_of
from branchwork.data_structure.run import events as ev
from branchwork.journal import undo
from branchwork.journal.pruning import prune
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel, call
from branchwork.workflow.ending import cancel
from branchwork.workspace.history.copies import cloning
from branchwork.workspace.history.restore import Restore
from tests.scripts import by_task, file, script, steps, submit, subtask, task_name, turn, write
from tests.workflow.playing import Killed
from tests.workflow.scenarios import LISTEN, events_of, plan, resume, start, statuses

NAMES = ["one", "two", "three", "four"]
GIT = "git -c user.name=t -c user.email=t@example.org"


def side_by_side(*names, milestones=lambda name: ()):
    return plan(*(subtask(name, *milestones(name), needs=[]) for name in names))


def shell(command):
    return call("shell", command=command)


def doing(**commands):
    return ScriptedModel(script(execute=by_task(**{k: steps(shell(v), submit()) for k, v in commands.items()})))


def rewriting(change):
    """Each subtask reads notes.txt and writes all of it again, reading anew if that is refused."""

    def execute(seen):
        if turn(seen) == 0 or "changed since you read it" in seen.last:
            return call("read_file", path="notes.txt")
        return submit() if seen.last.startswith("wrote") else write("notes.txt", change(seen.last, task_name(seen)))

    return ScriptedModel(script(execute=execute))


def work_left():
    return list(Path(os.environ["BRANCHWORK_HOME"]).glob("work/*"))


def of_type(workspace, kind):
    return [event for event in events_of(workspace) if isinstance(event, kind)]


def test_four_rewrites_of_different_lines_are_all_kept_at_the_first_attempt(workspace, put):
    notes = put("notes.txt", "\n-\n".join(NAMES) + "\n")
    model = rewriting(lambda text, name: text.replace(name, name.upper()))
    result = start(side_by_side(*NAMES), workspace, model, parallel=4)
    assert (result.status, notes.read_text()) == ("done", "ONE\n-\nTWO\n-\nTHREE\n-\nFOUR\n")
    assert [task.attempts for task in result.tasks] == [1] * 4
    assert not work_left()


@pytest.mark.parametrize("snapshots", [True, False])
def test_four_rewrites_of_the_same_line_are_all_kept_after_conflicts_that_cost_no_attempt(workspace, put, snapshots):
    notes = put("notes.txt", "start\n")
    model = rewriting(lambda text, name: f"{text}{name}\n")
    result = start(side_by_side(*NAMES), workspace, model, parallel=4, max_attempts=1, snapshots=snapshots)
    assert (result.status, sorted(notes.read_text().split())) == ("done", sorted(["start", *NAMES]))
    assert 3 <= len(of_type(workspace, ev.MergeRefused)) <= 5
    assert any("<<<<<<< ours" in seen.text for seen in model.requests) == snapshots


def test_after_a_conflict_the_other_changes_are_in_the_new_copy_and_not_yet_in_the_workspace(workspace, put):
    put("shared.txt", "old\n")
    found = []

    def execute(seen):
        name = task_name(seen)
        if turn(seen):
            return submit()
        if "conflicts with" not in seen.text:
            return shell(f"echo {name} > shared.txt; echo own > {name}.txt")
        found.append((workspace / f"{name}.txt").exists())
        return shell(f"cat {name}.txt >> shared.txt")

    assert start(side_by_side("a", "b"), workspace, ScriptedModel(script(execute=execute)), parallel=2).status == "done"
    assert found == [False]
    assert (workspace / "shared.txt").read_text() in ("a\nown\n", "b\nown\n")
    assert (workspace / "a.txt").exists() and (workspace / "b.txt").exists()


def test_with_a_tool_of_the_users_they_share_the_folder_and_a_stale_rewrite_is_refused(workspace, put):
    def own_tool():
        """It could write anywhere."""

    notes = put("notes.txt", "start\n")
    model = rewriting(lambda text, name: f"{text}{name}\n")
    result = start(side_by_side(*NAMES), workspace, model, [own_tool], parallel=4)
    assert (result.status, sorted(notes.read_text().split())) == ("done", sorted(["start", *NAMES]))
    assert not of_type(workspace, ev.Copied)


def test_a_milestone_that_holds_in_the_copy_and_not_after_the_merge_is_not_met(workspace):
    alone = {"description": "it is the only lock", "run": "test $(ls *.lock | wc -l) = 1"}
    model = doing(a="touch a.lock", b="touch b.lock")
    tasks = side_by_side("a", "b", milestones=lambda _: [alone])
    result = start(tasks, workspace, model, parallel=2, max_attempts=1, max_refinements=0)
    assert result.status == "failed" and "merged with what others did" in result.message


@pytest.mark.parametrize("sandbox", ["auto", "landlock", "none"])
def test_all_kinds_of_change_come_back_even_those_that_no_snapshot_keeps(workspace, put, sandbox):
    for name in ("gone/x", "was_file", "was_folder/x", "node_modules/old/index.js", "run.sh"):
        put(name, "old\n")
    model = doing(
        a="rm -r gone was_file was_folder; mkdir was_file empty; echo x > was_file/x; echo x > was_folder",
        b="chmod +x run.sh; ln -s run.sh link; mkdir -p node_modules/new web/node_modules; echo KEY=1 > web/.env;"
        " echo new | tee node_modules/new/index.js node_modules/old/index.js web/node_modules/x.js",
    )
    assert start(side_by_side("a", "b"), workspace, model, parallel=2, sandbox=sandbox).status == "done"
    found = {str(path.relative_to(workspace)) for path in workspace.rglob("*") if not path.is_dir()}
    packages = {"node_modules/new/index.js", "node_modules/old/index.js", "web/node_modules/x.js"}
    assert found == {"was_file/x", "was_folder", "run.sh", "link", "web/.env", *packages}
    assert {(workspace / name).read_text() for name in packages} == {"new\n"}
    assert (workspace / "empty").is_dir() and not (workspace / "gone").exists()
    assert os.access(workspace / "link", os.X_OK) and (workspace / "link").is_symlink()


def test_the_commits_of_two_subtasks_end_up_in_one_sound_history(workspace, put):
    put("README")
    subprocess.run(f"git init -q && git add . && {GIT} commit -qm first", shell=True, cwd=workspace, check=True)
    model = doing(**{name: f"echo x > {name}; git add {name}; {GIT} commit -qm {name}" for name in "ab"})
    assert start(side_by_side("a", "b"), workspace, model, parallel=2, sandbox="auto").status == "done"
    look = "git fsck --no-dangling && git status --short && git log --format=%s | sort"
    said = subprocess.run(look, shell=True, cwd=workspace, check=True, capture_output=True, text=True)
    assert (said.stdout.split(), said.stderr) == (["a", "b", "first"], "")


@pytest.mark.parametrize(
    ("other", "status"),
    [("git status", []), ("git add b", ["A  b"]), ("git rm -q --cached README", ["D  README", "?? README"])],
)
def test_what_one_subtask_stages_is_kept_beside_the_commit_of_another(workspace, put, other, status):
    put("README")
    subprocess.run(f"git init -q && git add . && {GIT} commit -qm first", shell=True, cwd=workspace, check=True)
    model = doing(a=f"touch a; git add a; {GIT} commit -qm a a", b=f"{'touch b; ' * ('add' in other)}{other}")
    assert start(side_by_side("a", "b"), workspace, model, parallel=2).status == "done"
    assert subprocess.check_output(["git", "status", "--short"], cwd=workspace, text=True).splitlines() == status


@pytest.mark.parametrize("sandbox", ["auto", "landlock", "none"])
def test_what_is_moved_copied_or_removed_in_a_shared_folder_keeps_its_content(workspace, put, monkeypatch, sandbox):
    monkeypatch.setattr(cloning, "HEAVY_FILES", 1)
    put(".gitignore", "data/")
    for name in ("file", "copied", "folder/x", "gone/x"):
        put(f"data/{name}", name)
    model = doing(a="cd data; mv file f2; mv folder ../out; cp -r copied ../backup; rm -r gone", b="true")
    assert start(side_by_side("a", "b"), workspace, model, parallel=2, sandbox=sandbox).status == "done"
    assert (sorted(os.listdir(workspace / "data")), (workspace / "backup").is_symlink()) == (["copied", "f2"], False)
    assert [(workspace / name).read_text() for name in ("data/f2", "out/x")] == ["file", "folder/x"]


def test_links_by_full_path_private_folders_and_removed_packages_come_back_as_they_were_made(workspace, put):
    for name in ("old/a.py", "old/__pycache__/a.pyc", "tool/a.py", "tool/__pycache__/a.pyc"):
        put(name)
    model = doing(a="rm -r old tool; echo x > tool", b='mkdir -m 700 private; ln -s "$PWD/private" link')
    assert start(side_by_side("a", "b"), workspace, model, parallel=2).status == "done"
    assert sorted(os.listdir(workspace)) == ["link", "private", "tool"]
    assert (workspace / "link").stat().st_mode & 0o777 == 0o700


def test_a_failed_subtasks_files_reach_the_workspace_for_its_repair(workspace):
    model = ScriptedModel(script(execute=by_task(a=steps(write("half.txt"), submit(success=False)), b=submit())))
    assert statuses(start(side_by_side("a", "b"), workspace, model, parallel=2)) == ["failed", "done"]
    assert (workspace / "half.txt").exists()


def test_subtasks_in_order_get_no_copy(workspace):
    start(plan(subtask("a"), subtask("b")), workspace, ScriptedModel(script()), parallel=4)
    assert not of_type(workspace, ev.Copied)


@pytest.mark.parametrize("written", [0, 1, 3])
def test_a_merge_that_is_cut_short_is_finished_by_resume_and_nothing_is_done_twice(
    workspace, put, monkeypatch, written
):
    put("log", "start\n")
    model, put_one, count = doing(a="echo a | tee -a log x y", b="true"), Restore._put_back, iter(range(9))

    def dying(self, *arguments):
        if written == 0:
            raise Killed
        put_one(self, *arguments)
        if next(count) + 1 == written:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Restore, "_put_back", dying)
        start(side_by_side("a", "b"), workspace, model, parallel=2)
    result = resume(workspace, model)
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {
        "log": "start\na\n",
        "x": "a\n",
        "y": "a\n",
    }
    assert (result.status, result.tasks[0].attempts, result.files.created) == ("done", 1, ("x", "y"))


def interrupted_after_a_write(workspace):
    def stop(event, state):
        if isinstance(event, ev.CallFinished):
            raise Killed

    model = ScriptedModel(script(execute=by_task(a=steps(write("a.txt"), submit()), b=submit())))
    with pytest.raises(Killed):
        start(
            side_by_side("a", "b", milestones=lambda n: [file("a.txt")][: n == "a"]),
            workspace,
            model,
            (),
            stop,
            parallel=2,
        )
    return model


def test_a_subtask_whose_copy_is_gone_starts_again(workspace):
    model = interrupted_after_a_write(workspace)
    shutil.rmtree(work_left()[0])
    result = resume(workspace, model)
    assert (result.status, result.tasks[0].attempts) == ("done", 2)


def test_cancelling_keeps_unmerged_work_until_it_is_pruned_and_says_where(workspace):
    interrupted_after_a_write(workspace)
    with Records(*journal_of({})) as records:
        cancel(records, records.find(None, workspace))
    [kept] = work_left()
    assert (kept / "a.txt").exists()
    assert any(str(kept) in warning for warning in resume(workspace).warnings)
    with Records(*journal_of({})) as records:
        prune(records, days=0, most_bytes=None)
    assert not work_left()


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_a_git_hook_planted_in_a_copy_is_not_merged(workspace, sandbox):
    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    model = doing(a="git init -q new; for r in . new; do echo x > $r/.git/hooks/pre-commit; done", b="true")
    assert start(side_by_side("a", "b"), workspace, model, parallel=2, sandbox=sandbox).status == "done"
    assert (workspace / "new/.git/HEAD").exists() and not list(workspace.glob("**/hooks/pre-commit"))


def test_a_background_command_runs_in_the_copy_until_its_checks_are_over(workspace):
    serving = call("shell", command=f"echo $$ > pid; exec {LISTEN}", background=True)
    alive = {"description": "it runs", "run": "kill -0 $(cat pid)"}
    model = ScriptedModel(script(execute=by_task(a=steps(serving, submit()), b=submit())))
    both = side_by_side("a", "b", milestones=lambda name: [alive][: name == "a"])
    result = start(both, workspace, model, parallel=2, sandbox="none")  # A sandbox has process ids of its own.
    assert (result.status, result.tasks[0].attempts) == ("done", 1)
    with pytest.raises(ProcessLookupError):
        os.kill(int((workspace / "pid").read_text()), 0)


def test_each_subtask_has_only_its_own_changes_and_can_be_undone_alone(workspace):
    model = doing(a="echo a > a.txt", b="echo b > b.txt", c="echo c > c.txt")
    run = start(side_by_side("a", "b", "c"), workspace, model, parallel=3).run_id
    with Records(*journal_of({})) as records:
        state = records.state(run)
        created = [undo.changed_files(records.home, state, task).created for task in "123"]
        assert created == [("a.txt",), ("b.txt",), ("c.txt",)]
        undo.undo(records, state, "2")
    assert sorted(path.name for path in workspace.iterdir()) == ["a.txt", "c.txt"]
