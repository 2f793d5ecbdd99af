"""The user goes on working while a run does, and `diff` and `undo` tell the two apart."""

import os
import shlex
import subprocess
import sys
import threading
import time
import venv
from pathlib import Path

import pytest

import branchwork
from branchwork.testing import ScriptedModel, call
from branchwork.workflow.runner import Retry
from branchwork.workspace import writing
from branchwork.workspace.history import scan
from branchwork.workspace.history.store import PIECE, Store
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, turn, write
from tests.workflow.scenarios import plan, resume, start

AGENT = Path(__file__).parents[2] / "acp_agents/scripted_agent.py"
GIT = "git -c user.name=t -c user.email=t@example.org"
LINES = "".join(f"line {number}\n" for number in range(10))
# It signals through files outside the workspace, which a sandbox would not allow.
WAITS = "touch ../begun; until test -e ../saved; do sleep 0.01; done"


def shell(command, **more):
    return call("shell", command=command, **more)


def doing(*calls, meanwhile=lambda seen: None, **stages):
    """`meanwhile` is what the user does while the model thinks."""
    scripted = script(plan=split(subtask("a")), execute=steps(*calls, submit()), **stages)
    return ScriptedModel(lambda seen: (meanwhile(seen), scripted(seen))[1])


def at_turn(number, action):
    return lambda seen: stage(seen) == "execute" and turn(seen) == number and action()


def names(workspace):
    return sorted(path.name for path in workspace.iterdir() if path.name != ".git")


@pytest.fixture
def saves_meanwhile(workspace, put):
    """The user saves a file while a command WAITS."""

    def save():
        deadline = time.monotonic() + 30
        while not (workspace.parent / "begun").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        put("mine.txt", "mine")
        (workspace.parent / "saved").touch()

    user = threading.Thread(target=save)
    user.start()
    yield
    user.join()


def test_what_the_user_writes_or_commits_at_any_request_is_not_the_runs(workspace, put, command):
    put("app.txt", LINES)
    subprocess.run(f"git init -q && git add . && {GIT} commit -qm first", shell=True, cwd=workspace, check=True)
    mine, judged = [], []

    def user(seen):
        mine.append(put(f"mine{len(mine)}.txt", "private words").name)
        subprocess.run(f"git add mine* && {GIT} commit -qm mine", shell=True, cwd=workspace, check=True)
        judged.extend([seen.text] * (stage(seen) == "judge"))
        if stage(seen) == "execute" and turn(seen) == 2:
            put("app.txt", (workspace / "app.txt").read_text().replace("line 9", "my line"))

    model = doing(write("made.txt"), shell("sed -i 's/line 0/its line/' app.txt"), shell("touch late"), meanwhile=user)
    result = start("Do it", workspace, model)
    assert (result.files.created, result.files.changed) == (("late", "made.txt"), ("app.txt",))
    for diff in (command("diff").out, *judged):
        assert "+its line" in diff and "+my line" not in diff and "+private words" not in diff
    assert judged and "not undone" not in command("undo").out
    assert names(workspace) == sorted(["app.txt", *mine])
    assert (workspace / "app.txt").read_text() == LINES.replace("line 9", "my line")


def test_what_the_user_writes_beside_parallel_subtasks_is_no_part_of_a_merge(workspace, put, command):
    mine = []
    scripted = script(execute=by_task(a=steps(write("a"), submit()), b=steps(write("b"), submit())))
    may_merge, lock = [], threading.Lock()

    def reply(seen):
        """What is saved during a merge is unsure, and has a test of its own."""
        with lock:
            if not may_merge or seen.task == "0":
                mine.append(put(f"mine{len(mine)}").name)
            may_merge.extend([seen] * turn(seen))
            return scripted(seen)

    both = plan(subtask("a", file("a"), needs=[]), subtask("b", file("b"), needs=[]))
    assert start(both, workspace, ScriptedModel(reply), parallel=2).files.created == ("a", "b")
    command("undo")
    assert names(workspace) == sorted(mine)


@pytest.mark.parametrize("parallel", [1, 2])
def test_undo_keeps_what_the_user_saves_just_as_a_file_tool_or_a_merge_writes(
    workspace, put, command, monkeypatch, parallel
):
    def saving_meanwhile(source, target, **folders):
        replace(source, target, **folders)
        if (workspace / "a").exists() and not (workspace / "mine").exists():
            put("mine")

    replace = os.replace
    monkeypatch.setattr(os, "replace", saving_meanwhile)
    model = ScriptedModel(script(execute=by_task(a=steps(write("a"), submit()), b=steps(write("b"), submit()))))
    both = plan(subtask("a", file("a"), needs=[]), subtask("b", file("b"), needs=[]))
    start(both, workspace, model, parallel=parallel)
    command("undo")
    assert names(workspace) == ["mine"]


def test_a_large_file_that_the_run_changed_in_place_comes_back_around_the_users_work(workspace, put, command):
    put("rows.db", b"a" * (PIECE + 1))
    change = shell("printf b | dd of=rows.db conv=notrunc")
    start("Do it", workspace, doing(change, write("made"), meanwhile=at_turn(1, lambda: put("mine"))))
    command("undo")
    assert names(workspace) == ["mine", "rows.db"]
    assert (workspace / "rows.db").read_bytes() == b"a" * (PIECE + 1)


def test_a_later_edit_of_a_large_file_that_the_run_made_is_a_conflict(workspace, put, command):
    start("Do it", workspace, doing(shell(f"head -c {PIECE + 1} /dev/zero > rows.db")))
    put("rows.db", b"a" * (PIECE + 1))
    assert "conflict in rows.db" in command("undo").out and names(workspace) == ["rows.db"]


def test_a_large_file_that_the_user_adds_is_saved_before_a_command_removes_it(workspace, put, command):
    start("Do it", workspace, doing(shell("rm video"), meanwhile=at_turn(0, lambda: put("video", b"a" * (PIECE + 1)))))
    command("undo")
    assert (workspace / "video").stat().st_size == PIECE + 1


@pytest.mark.parametrize("harm", ["rm -r data", "echo small > new; mv new data/big"])
def test_a_file_too_large_for_snapshots_outlives_its_removal(workspace, put, command, monkeypatch, harm):
    monkeypatch.setattr(scan, "LARGEST_TOTAL", 50_000)
    big, other = put("data/big", b"a" * 100_000), put("other", b"b" * 100_000)
    result = start("Do it", workspace, doing(shell(harm)))
    assert not any("no copy was kept" in warning for warning in result.warnings)
    assert "not undone" not in command("undo").out
    assert (big.read_bytes(), big.stat().st_nlink, other.stat().st_nlink) == (b"a" * 100_000, 1, 1)


def assert_undo_keeps_mine_until_told(workspace, command):
    assert "not undone: mine.txt (it may hold changes of yours" in command("undo").out
    assert names(workspace) == ["mine.txt"]
    command("undo", "--yes")
    assert names(workspace) == []


def test_what_changes_beside_a_background_command_is_kept(workspace, put, command):
    calls = shell("sleep 60", background=True, timeout=0.1), write("made")
    start("Do it", workspace, doing(*calls, meanwhile=at_turn(1, lambda: put("mine.txt"))))
    assert_undo_keeps_mine_until_told(workspace, command)


def test_what_changes_during_a_check_is_kept(workspace, command, saves_meanwhile):
    check = {"description": "the tests pass", "run": f"test $PWD != {workspace} || {{ {WAITS}; }}"}
    start(plan(subtask("a", check)), workspace, doing(write("made")), sandbox="none")
    assert_undo_keeps_mine_until_told(workspace, command)


def test_what_changes_during_a_long_command_is_kept(workspace, command, saves_meanwhile, monkeypatch):
    def from_now_on_any_is_long():
        monkeypatch.setattr(writing, "LONG_SECONDS", 0)

    model = doing(write("made"), shell(WAITS), meanwhile=at_turn(1, from_now_on_any_is_long))
    start("Do it", workspace, model, sandbox="none")
    assert_undo_keeps_mine_until_told(workspace, command)


def test_what_changes_while_a_python_agent_waits_for_its_model_is_kept(workspace, put, command):
    class Worker(branchwork.BaseAgent):
        abilities = ("task_execution",)

        async def work(self, task, context):
            await self.generate([branchwork.Message(role="user", content="Think")])
            (context.workspace / "made").write_text("its own")

    scripted = script(plan=split(subtask("a")))
    model = ScriptedModel(lambda seen: put("mine.txt").name if seen.last == "Think" else scripted(seen))
    assert branchwork.run("Do it", workspace=workspace, model=model, agents=[Worker]).status == "done"
    assert_undo_keeps_mine_until_told(workspace, command)


def test_retry_with_revert_keeps_what_may_be_the_users(workspace, put):
    calls = write("made"), shell("sleep 60", background=True, timeout=0.1), shell("true")
    start("Do it", workspace, doing(*calls, meanwhile=at_turn(2, lambda: put("unsure.txt"))))
    resume(workspace, doing(), retry=Retry("1", revert=True))
    assert "unsure.txt" in names(workspace) and "made" not in names(workspace)


@pytest.mark.parametrize("sandbox", ["auto", "none"])
def test_sources_beside_a_pyvenv_cfg_are_seen_copied_and_undone(workspace, put, command, sandbox):
    sources = [put(f"scraper/{name}", "mine\n") for name in ("main.py", "lib/util.py", "gone.py")]
    venv.create(workspace / "scraper", symlinks=True)
    put("scraper/CACHEDIR.TAG")
    harm = shell("echo its > scraper/lib/util.py; rm scraper/gone.py; touch scraper/bin/installed")
    proof = "echo proof > scraper/main.py"
    verdict = call("MILESTONE_VERDICT", verdicts=[{"met": True, "evidence": "seen", "run": proof}])
    result = start("Do it", workspace, doing(write("scraper/main.py", "its\n"), harm, judge=verdict), sandbox=sandbox)
    assert (result.status, sources[0].read_text()) == ("done", "its\n")
    assert (result.files.created, result.files.changed) == ((), ("scraper/lib/util.py", "scraper/main.py"))
    command("undo")
    assert [path.read_text() for path in sources] == ["mine\n"] * 3


@pytest.mark.parametrize("back", ["undo", "revert"])
@pytest.mark.parametrize("path", ["node_modules/a/i.js", ".venv/notes", "env/bin/run", "cache/notes", "largest"])
def test_whatever_a_file_tool_replaces_is_saved_first(workspace, put, command, monkeypatch, path, back):
    monkeypatch.setattr(scan, "LARGEST_TOTAL", 50_000)
    put("env/pyvenv.cfg")
    put("cache/CACHEDIR.TAG")
    text = "mine\n" * (20_000 if path == "largest" else 1)
    put(path, text)
    beside = f"{path}.new"
    result = start("Do it", workspace, doing(write(path, "first\n"), write(beside), write(path, "second\n")))
    assert (result.files.created, result.files.changed) == ((beside,), (path,))
    command(back)
    assert (workspace / path).read_text() == text and not (workspace / beside).exists()


def test_a_parallel_subtask_saves_what_it_replaces_in_a_shared_folder(workspace, put, command):
    patched = put("node_modules/a/i.js", "mine")
    model = ScriptedModel(script(execute=by_task(a=steps(write("node_modules/a/i.js"), submit()), b=submit())))
    start(plan(subtask("a", needs=[]), subtask("b", needs=[])), workspace, model, parallel=2)
    assert patched.read_text() == "content"
    command("undo")
    assert patched.read_text() == "mine"


def test_what_changes_between_an_acp_agents_calls_is_kept(workspace, tmp_path, command, saves_meanwhile):
    (tmp_path / "turn.py").write_text(f"""
import os, time
def turn(it):
    it.write("named", "its own")
    os.system("cd {workspace}; {WAITS}")
    time.sleep(0.5)
    it.update("tool_call", toolCallId="1", title="Run", kind="execute", status="in_progress", rawInput="make")
    time.sleep(0.5)
    (it.folder / "built").write_text("its own")
    it.update("tool_call_update", toolCallId="1", status="completed")
    it.say("Done")
""")
    agent = shlex.join([sys.executable, str(AGENT), str(tmp_path / "turn.py")])
    branchwork.run("Do it", workspace=workspace, model=doing(), agent=agent, sandbox="none")
    assert_undo_keeps_mine_until_told(workspace, command)


def test_no_tool_runs_while_what_it_may_overwrite_cannot_be_saved(workspace, put, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    def user():
        put("notes", "mine")
        disk.setattr(Store, "add_file", full)

    with monkeypatch.context() as disk:
        result = start("Do it", workspace, doing(shell("rm notes"), meanwhile=at_turn(0, user)))
    assert result.status == "paused" and "No space left" in result.message
    assert names(workspace) == ["notes"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only names that are text")
@pytest.mark.parametrize("parallel", [1, 2])
def test_undo_tells_whose_a_file_is_when_its_name_is_no_text(workspace, put, command, monkeypatch, parallel):
    def saving_meanwhile(source, target, **folders):
        replace(source, target, **folders)
        if runs.read_text() == "new" and not (workspace / "mine\udce9").exists():
            put("mine\udce9")

    replace, runs = os.replace, put("caf\udce9", "old")
    (workspace / "link").symlink_to(runs.name)
    monkeypatch.setattr(os, "replace", saving_meanwhile)
    model = ScriptedModel(script(execute=by_task(a=steps(write("link", "new"), submit()), b=submit())))
    start(plan(subtask("a", needs=[]), subtask("b", needs=[])), workspace, model, parallel=parallel)
    assert "not undone: caf" not in command("undo").out
    assert (runs.read_text(), names(workspace)) == ("old", [runs.name, "link", "mine\udce9"])
