import asyncio
import os
import subprocess
import sysconfig
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import acp
import pytest
from acp import schema

from branchwork.testing import ScriptedServer, call
from tests.findings.hunting import fault, verdict
from tests.scripts import file, script, split, stage, steps, submit, subtask, write

COMMAND = str(Path(sysconfig.get_path("scripts")) / "branchwork")
PLAN = split(subtask("Write", file("out.txt", "new")))
WRITING = script(plan=PLAN, execute=steps(write("out.txt", "new"), submit()))


class Editor:
    def __init__(self, choices):
        self.updates, self.asked, self.choices = [], [], list(choices)

    async def session_update(self, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.append(tool_call)
        kind = self.choices.pop(0)
        chosen = next(each.option_id for each in options if each.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))

    async def say(self, text):
        block = schema.TextContentBlock(type="text", text=text)
        return (await self.agent.prompt(session_id=self.session, prompt=[block])).stop_reason

    def all(self, kind):
        return [update for update in self.updates if isinstance(update, kind)]

    @property
    def heard(self):
        return self.all(schema.AgentMessageChunk)[-1].content.text


@asynccontextmanager
async def editing(workspace, replies, *flags, choices=()):
    editor = Editor(choices)
    with ScriptedServer(replies) as server:
        arguments = ["acp", "--base-url", server.url, *flags]
        stderr = {"stderr": None}
        async with acp.spawn_agent_process(editor, COMMAND, *arguments, env=os.environ, transport_kwargs=stderr) as two:
            editor.agent, editor.requests = two[0], server.requests
            assert (await editor.agent.initialize(acp.PROTOCOL_VERSION)).agent_info.name == "branchwork"
            editor.session = (await editor.agent.new_session(str(workspace))).session_id
            yield editor
    assert not editor.choices


def test_an_editor_gets_the_plan_progress_diffs_and_approvals(workspace, put):
    put("out.txt", "old")

    async def session():
        flags = ("--approve", "--check", "grep new out.txt")
        async with editing(workspace, WRITING, *flags, choices=["reject_once", "allow_once"]) as editor:
            with pytest.raises(acp.RequestError, match="the goal is empty"):
                await editor.say(" ")
            with pytest.raises(acp.RequestError, match="there is no session"):
                await editor.agent.prompt(session_id="nope", prompt=[])
            assert await editor.say("Write it") == "end_turn"
        return editor

    editor = asyncio.run(session())
    assert editor.heard.startswith("The answer.") and "branchwork verify" in editor.heard
    plans = [[(each.content, each.status) for each in plan.entries] for plan in editor.all(schema.AgentPlanUpdate)]
    assert (plans[0], plans[-1]) == ([("1 Write", "pending")], [("1 Write", "completed")])
    assert [("1 Write", "in_progress")] in plans
    assert all("write_file" in asked.title for asked in editor.asked)
    calls = editor.all(schema.ToolCallStart)
    assert "1: The attempt failed" in [each.title for each in calls]
    written, changes = (each for each in calls if each.kind == "edit")
    assert {each.tool_call_id: each.status for each in editor.all(schema.ToolCallProgress)}[
        written.tool_call_id
    ] == "completed"
    assert [(each.path, each.old_text, each.new_text) for each in changes.content] == [
        (str(workspace / "out.txt"), "old", "new")
    ]


def test_the_next_message_answers_a_review_or_a_question(workspace):
    asking = script(plan=PLAN, execute=steps(call("ask_human", question="Which?"), write("out.txt", "new"), submit()))

    async def session():
        async with editing(workspace, asking, "--review", "--ask", choices=["reject_once", "allow_once"]) as editor:
            await editor.say("Write it")
            assert "Do Write" in editor.asked[0].content[0].content.text and "what should change" in editor.heard
            await editor.say("Keep it short")
            assert editor.heard == "Which?"
            await editor.say("Sesame")
            assert "is done" in editor.heard
            return editor.requests

    requests = asyncio.run(session())
    assert any(stage(seen) == "refine" and "Keep it short" in seen.text for seen in requests)
    assert any(seen.last == "Sesame" for seen in requests)


def test_cancel_stops_the_run_and_the_next_message_steers_it(workspace):
    reached, go = threading.Event(), threading.Event()

    def replies(seen):
        if stage(seen) == "execute":
            reached.set()
            assert go.wait(60)
        return WRITING(seen)

    async def session():
        async with editing(workspace, replies) as editor:
            turn = asyncio.create_task(editor.say("Write it"))
            assert await asyncio.to_thread(reached.wait, 60)
            await editor.agent.cancel(editor.session)
            assert await turn == "cancelled"
            go.set()
            assert await editor.say("Use capitals") == "end_turn" and "is done" in editor.heard
            return editor.requests

    requests = asyncio.run(session())
    assert [stage(seen) for seen in requests].count("plan") == 1
    assert any("The user says: Use capitals" in seen.text for seen in requests)


def test_a_message_after_the_end_is_a_follow_up(workspace):
    async def session():
        async with editing(workspace, WRITING) as editor:
            await editor.say("Write the greeting")
            await editor.say("Now make it longer")
            assert "is done" in editor.heard
            return [seen.text for seen in editor.requests if stage(seen) == "plan"]

    _, second = asyncio.run(session())
    assert "Write the greeting" in second and "Task to plan: Now make it longer" in second


def test_a_backlog_ends_with_what_failed_and_skip_lets_it_finish(workspace, put):
    put("tasks.md", "- [ ] Easy\n- [ ] Hard\n")
    replies = script(execute=lambda seen: submit("No way", success="Hard" not in seen.task_name))

    async def session():
        async with editing(workspace, replies, "--max-attempts", "1", "--max-repairs", "0") as editor:
            with pytest.raises(acp.RequestError, match="not a Markdown file in the workspace"):
                await editor.say("/backlog ../tasks.md")
            await editor.say("/backlog tasks.md")
            assert "1 of 2 items done, 1 failed" in editor.heard and "- Subtask 2 Hard" in editor.heard
            await editor.say("/skip 2")
            assert "is done" in editor.heard and "1 dropped" in editor.heard
            return editor.all(schema.AvailableCommandsUpdate)[0].available_commands

    assert [each.name for each in asyncio.run(session())] == ["review", "backlog", "skip"]


def test_review_gives_each_finding_with_its_command(workspace, put):
    git = ["git", "-C", workspace, "-c", "user.name=T", "-c", "user.email=t@example.invalid"]
    for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "Start"]):
        subprocess.run([*git, *words], check=True)
    put("out.txt", "old")

    async def session():
        async with editing(workspace, script(judge=verdict(fault("It is stale", "grep new out.txt")))) as editor:
            await editor.say("/review Write the new word")
            return editor.heard

    heard = asyncio.run(session())
    assert "$ grep new out.txt" in heard and "failed (the review found 1 fault)" in heard
