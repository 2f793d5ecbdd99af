import asyncio
import json
import os
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import mcp
import pytest
from mcp.client.stdio import stdio_client

from branchwork.config.sources import default_home, load_settings
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.plan import SubtaskSpec
from branchwork.data_structure.result import result_of
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import fold
from branchwork.errors import UsageError
from branchwork.journal.records import Records
from branchwork.serving.mcp_runs import ServedRuns
from branchwork.serving.mcp_server import serve_mcp
from branchwork.serving.mcp_state import state_of
from branchwork.testing import ScriptedModel, ScriptedServer, call
from branchwork.workflow import runner
from branchwork.workflow.options import Options
from tests.findings.hunting import fault, in_turn, verdict
from tests.scripts import file, script, split, stage, steps, submit, subtask, write

COMMAND = str(Path(sysconfig.get_path("scripts")) / "branchwork")
ASKING = script(
    plan=split(subtask("Write", file("out.txt"))),
    execute=steps(call("ask_human", question="Which word?"), write("out.txt"), submit("written")),
)


def test_the_official_client_drives_the_command(workspace, tmp_path):
    reached, go = threading.Event(), threading.Event()

    def replies(seen):
        reached.set()
        assert go.wait(60)
        return ASKING(seen)

    async def session(client):
        async def use(name, **arguments):
            result = await client.call_tool(name, arguments)
            text = result.content[0].text
            assert result.is_error or json.loads(text) == result.structured_content
            return text if result.is_error else result.structured_content

        tools = (await client.list_tools()).tools
        assert len(tools) == 11
        assert [tool.name for tool in tools if tool.annotations.read_only_hint] == ["get_run", "list_runs"]
        assert "sandbox" in await use("start_goal", goal="Write it", sandbox="none")
        assert "the goal is empty" in await use("start_goal", goal=" ")
        assert "there is no run 'nope'" in await use("get_run", run_id="nope")
        assert "there is no tool 'shell'" in await use("shell")

        run = {"run_id": (await use("start_goal", goal="Write it", checks=["test -s out.txt"]))["run_id"]}
        assert await asyncio.to_thread(reached.wait, 60)
        assert (await use("get_run", **run, wait_seconds=0.05))["status"] == "running"
        assert "is at work" in await use("start_goal", goal="Another")
        await use("steer_run", **run, message="Keep it short")
        go.set()
        (question,) = (await use("get_run", **run, wait_seconds=60))["questions"]
        assert question["text"] == "Which word?"
        await use("answer_question", **run, question_id=question["question_id"], text="Sesame")
        state = await use("get_run", **run, wait_seconds=60)
        assert (state["status"], state["answer"]) == ("done", "The answer.")
        assert state["files"]["created"] == ["out.txt"]
        assert state["milestones"] == [{"description": "test -s out.txt", "outcome": "checked", "evidence": "exit 0"}]
        assert [(task["result"], task["milestones"]) for task in state["tasks"]] == [("written", {"checked": 1})]
        assert "has ended" in await use("cancel_run", **run)

        reached.clear()
        go.clear()
        await use("start_goal", goal="Left behind")
        assert await asyncio.to_thread(reached.wait, 60)
        listed = (await use("list_runs"))["runs"]
        assert [(each["goal"], each["status"]) for each in listed] == [("Left behind", "running"), ("Write it", "done")]

    async def main(url, log):
        flags = ["-C", str(workspace), "--base-url", url, "--sandbox", "none", "--ask", "--plugin", str(plugin)]
        server = mcp.StdioServerParameters(command=COMMAND, args=["mcp", *flags], env=dict(os.environ))
        async with mcp.Client(stdio_client(server, errlog=log)) as client:
            await session(client)

    plugin = tmp_path / "noisy.py"
    plugin.write_text(
        "from branchwork import tool\nprint('a stray line')\n@tool\ndef idle() -> str:\n  'Rest.'\n  return ''"
    )
    with ScriptedServer(replies) as model, (tmp_path / "log").open("w") as log:
        asyncio.run(main(model.url, log))
        go.set()
    assert any(stage(seen) == "refine" and "Keep it short" in seen.text for seen in model.requests)
    assert any(seen.last == "Sesame" for seen in model.requests)
    logged = (tmp_path / "log").read_text()
    assert "a stray line" in logged and "Traceback" not in logged
    with Records(default_home()) as records:
        assert [each.status for each in records.runs()] == ["interrupted", "done"]


@pytest.fixture
def served(workspace):
    """Runs a session against the server's own object, without the cost of a process."""

    def served(replies, session, **more):
        with ScriptedServer(replies) as model, Records(default_home()) as records:
            flags = {"workspace": workspace, "base_url": model.url, "sandbox": "none", "snapshots": False, **more}
            asyncio.run(session(ServedRuns(records, load_settings(flags), flags, trust=False)))

    return served


async def finished(runs, goal="A goal"):
    return await runs.get_run((await runs.start_goal(goal, []))["run_id"], 60)


def test_pause_resume_review_and_cancel(served):
    reached, go = threading.Event(), threading.Event()

    def replies(seen):
        reached.set()
        assert go.wait(60)
        return ASKING(seen)

    async def session(runs):
        run = (await runs.start_goal("A goal", []))["run_id"]
        assert await asyncio.to_thread(reached.wait, 60)
        asyncio.get_running_loop().call_later(0.3, go.set)
        await runs.pause_run(run)
        assert "paused on request" in (await runs.get_run(run, 60))["message"]
        await runs.resume_run(run)
        (review,) = (await runs.get_run(run, 60))["questions"]
        await runs.answer_question(run, review["question_id"], "")
        (question,) = (await runs.get_run(run, 60))["questions"]
        assert (review["kind"], question["kind"]) == ("review", "ask")
        with pytest.raises(UsageError, match="the answer is empty"):
            await runs.answer_question(run, question["question_id"], " ")
        assert (await runs.cancel_run(run))["status"] == "failed"

    served(replies, session, review=True, ask=True)


def test_a_wait_ends_before_a_client_would_give_up(served, monkeypatch):
    monkeypatch.setattr("branchwork.serving.mcp_runs._LONGEST_WAIT", 0.05)
    go = threading.Event()

    async def session(runs):
        run = (await runs.start_goal("A goal", []))["run_id"]
        assert (await runs.get_run(run, 300))["status"] in ("starting", "running")
        go.set()
        await runs.close()

    served(lambda seen: go.wait(60) and ASKING(seen), session)


def test_approvals_are_left_to_a_person(served, workspace):
    async def session(runs):
        with pytest.raises(UsageError, match="takes no checks"):
            await runs.start_goal("A goal", ["touch out.txt"])
        state = await finished(runs)
        (question,) = state["questions"]
        with pytest.raises(UsageError, match="approvals are for a person"):
            await runs.answer_question(state["run_id"], question["question_id"], "")
        await runs.resume_run(state["run_id"])
        assert (await runs.get_run(state["run_id"], 60))["questions"] == [question]

    served(script(plan=split(subtask("Write")), execute=write("out.txt")), session, approve=True)
    assert not (workspace / "out.txt").exists()


def test_a_run_that_names_an_agent_as_a_model_is_out_of_reach(served, workspace):
    flags = {"workspace": workspace, "review": True, "models": {"task_evaluation": f"agent:{sys.executable}"}}
    asyncio.run(runner.start(runner.plan_for("Ask"), load_settings(flags), Options(ScriptedModel(ASKING)), "theirs"))

    async def session(runs):
        with pytest.raises(UsageError, match=r"other settings than this server \(.*models"):
            await runs.resume_run("theirs")

    served([], session)


def test_runs_of_another_workspace_or_with_other_powers_are_out_of_reach(served, workspace, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for name, folder in (("theirs", elsewhere), ("looser", workspace)):
        flags = {"workspace": folder, "sandbox": "none", "allow_net": True, "review": True, "snapshots": False}
        asyncio.run(runner.start(runner.plan_for(name), load_settings(flags), Options(ScriptedModel(ASKING)), name))

    async def session(runs):
        assert [each["run_id"] for each in (await runs.list_runs(20))["runs"]] == ["looser"]
        for attempt in (runs.get_run("theirs", 0), runs.cancel_run("theirs"), runs.resume_run("theirs")):
            with pytest.raises(UsageError, match="no run 'theirs' in this workspace"):
                await attempt
        for attempt in (
            runs.resume_run("looser"),
            runs.steer_run("looser", "x"),
            runs.answer_question("looser", "", ""),
        ):
            with pytest.raises(UsageError, match=r"other settings than this server \(allow_net, base_url\)"):
                await attempt
        assert (await runs.get_run("looser", 0))["status"] == "paused"

    served([], session)


def test_a_plugin_that_changed_in_the_workspace_is_not_loaded(served, workspace):
    (plugin := workspace / "plugin.py").write_text("")

    async def session(runs):
        plugin.write_text("changed = True")
        with pytest.raises(UsageError, match=r"plugin\.py changed after this server began"):
            await runs.start_goal("A goal", [])

    served([], session, plugins=[str(plugin)])


def test_a_run_that_cannot_begin_gives_its_cause(served):
    async def session(runs):
        with pytest.raises(UsageError, match="no agent has the ability 'juggling'"):
            await finished(runs)

    served([], session, models={"juggling": "scripted"})


def test_the_state_of_a_large_run_is_bounded_and_shows_what_is_at_work():
    subtasks = tuple(SubtaskSpec(name="n" * 200, goal="g" * 5_000) for _ in range(300))
    started = ev.RunStarted(goal="g" * 100_000, workspace=".", limits=Limits(), subtasks=subtasks)
    began = ev.Began(task="299", stage="execute", ability="task_execution", briefing={})
    state = state_of(result_of(fold("run", [started, began, ev.Submitted(result="a" * 1_000_000)])))
    assert (len(state["tasks"]), state["tasks_left_out"], state["tasks"][-1]["id"]) == (50, 250, "299")
    assert len(json.dumps(state)) < 45_000


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(UsageError, match="needs the 'mcp' extra"):
        serve_mcp({}, False)


@pytest.mark.parametrize(("fix", "status", "found"), [(False, "failed", "open"), (True, "done", "fixed")])
def test_a_review_reports_its_findings(served, workspace, put, fix, status, found):
    start = "git init -q; git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Start"
    subprocess.run(start, shell=True, cwd=workspace, check=True)
    put("new.py", "x = 1\n")

    async def session(runs):
        with pytest.raises(UsageError, match="names no commit"):
            await runs.review(base="--all")
        state = await runs.get_run((await runs.review(fix=fix))["run_id"], 60)
        assert state["status"] == status
        assert [(each["id"], each["run"], each["status"]) for each in state["findings"]] == [("F1", "test -f x", found)]

    judge = in_turn(verdict(fault("x is missing", "test -f x")), verdict())
    served(script(judge=judge, execute=steps(write("x"), submit())), session, snapshots=True)
    assert (workspace / "x").exists() == fix


def test_a_backlog_is_reported_with_what_failed_and_an_item_can_be_skipped(served, put):
    put("tasks.md", "- [ ] Easy\n- [ ] Hard\n")
    replies = script(execute=lambda seen: submit("No way", "Hard" not in seen.task_name, assumptions=["UTC is meant"]))

    async def session(runs):
        for name in ("../tasks.md", "a\0.md"):
            with pytest.raises(UsageError, match="not a Markdown file in the workspace"):
                await runs.start_backlog(name)
        run = (await runs.start_backlog("tasks.md"))["run_id"]
        state = await runs.get_run(run, 60)
        assert state["overview"]["progress"] == "tasks.md: 1 of 2 items done, 1 failed"
        assert state["overview"]["failed"][0].startswith("2 Hard") and "UTC is meant" in state["assumptions"][0]
        await runs.skip_subtask(run, "2")
        await runs.resume_run(run)
        assert (await runs.get_run(run, 60))["status"] == "done"

    served(replies, session, max_attempts=1, max_repairs=0)
