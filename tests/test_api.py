import asyncio
import contextlib
import subprocess
import sys
import threading

import pytest
from pydantic import BaseModel

import branchwork
from branchwork.api import Keywords
from branchwork.config.settings import Settings
from branchwork.testing import ScriptedModel, ScriptedServer, call
from tests.scripts import file, script, split, stage, steps, submit, subtask, write

NOTE = {
    "plan": split(subtask("Note", file("note.txt", "hello"))),
    "execute": steps(write("note.txt", "hello"), submit()),
}


@pytest.fixture
def given(workspace):
    return lambda **stages: {"model": ScriptedModel(script(**NOTE | stages)), "workspace": workspace}


def test_run_returns_the_checked_tree_and_the_answer(given):
    result = branchwork.run("Write a note", checks="grep -q hello note.txt", **given())
    assert (result.status, result.answer, result.files.created) == ("done", "The answer.", ("note.txt",))
    assert [each.outcome for each in (*result.milestones, *result.tasks[0].milestones)] == ["checked", "checked"]


def test_a_plan_file_needs_no_planning_call(given, tmp_path):
    (tmp_path / "plan.yaml").write_text("goal: A note\nsubtasks:\n  - {name: Mine, goal: Write it}\n")
    result = asyncio.run(branchwork.arun(plan=tmp_path / "plan.yaml", **given()))
    assert (result.status, result.tasks[0].name) == ("done", "Mine")
    assert "plan_generation" not in result.usage_by_ability


def test_a_failed_run_is_a_result(given):
    result = branchwork.run("Write a note", **given(execute=submit("no ink", success=False)))
    assert (result.status, result.answer) == ("failed", None)
    assert "no ink" in result.tasks[0].failure


def test_run_works_inside_a_running_loop(given):
    async def cell():
        with pytest.raises(branchwork.UsageError, match="empty"):
            branchwork.run(" ", **given())
        return branchwork.run("Write a note", **given())

    assert asyncio.run(cell()).status == "done"


def test_resume_goes_on_with_a_person_and_the_runs_own_endpoint(workspace):
    class Agreeable:
        async def respond(self, question, run):
            asked.append((question.kind, run.tasks[0].status))
            return branchwork.Response(action="accept")

    asked = []
    with ScriptedServer(script(**NOTE)) as server:
        paused = branchwork.run("Write a note", base_url=server.url, workspace=workspace, review=True)
        assert (paused.status, paused.questions[0].kind) == ("paused", "review")
        result = branchwork.resume(workspace=workspace, human=Agreeable())
    assert (result.run_id, result.status, asked) == (paused.run_id, "done", [("review", "todo")])
    assert [stage(seen) for seen in server.requests].count("plan") == 1
    assert branchwork.resume(result.run_id).answer == "The answer."


def test_stream_yields_every_event_in_order(given):
    async def collect():
        return [event async for event in branchwork.stream("Write a note", on_event=heard.append, **given())]

    heard = []
    events = asyncio.run(collect())
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert (events[0].type, events[-1].type, events[-1].status) == ("run_started", "run_ended", "done")
    assert events == heard


def test_a_stream_has_the_result_at_its_end(given):
    async def main():
        events = branchwork.stream("Write a note", **given())
        async for _ in events:
            with pytest.raises(branchwork.UsageError, match="read to the end"):
                assert events.result
        return events.result

    assert asyncio.run(main()).answer == "The answer."


def test_an_async_listener_hears_every_event_in_order_before_the_run_returns(given):
    async def listen(event):
        await asyncio.sleep(0.01 * (event.seq % 2))
        heard.append(event)

    heard = []
    assert branchwork.run("Write a note", on_event=listen, **given()).status == "done"
    assert [event.seq for event in heard] == list(range(1, len(heard) + 1)) and heard[-1].type == "run_ended"


def test_an_async_listener_that_raises_interrupts_the_run(given):
    async def listen(event):
        if event.type == "call_started":
            raise LookupError("the listener's own fault")

    async def wait():
        await asyncio.Event().wait()

    with pytest.raises(LookupError, match="own fault"):
        branchwork.run("Write a note", tools=[wait], on_event=listen, **given(execute=call("wait")))
    assert branchwork.resume(**given()).status == "done"


def test_a_stream_that_is_closed_early_can_be_resumed(given):
    async def main():
        stuck = given(execute=call("wait"))
        async with contextlib.aclosing(branchwork.stream("Write a note", tools=[wait], **stuck)) as events:
            async for event in events:
                if event.type == "call_started":
                    break
        again = given(execute=steps(None, write("note.txt", "hello"), submit()))
        return await branchwork.aresume(**again)

    async def wait():
        await asyncio.Event().wait()

    assert asyncio.run(main()).status == "done"


def test_a_stream_raises_what_the_run_raises():
    with pytest.raises(branchwork.UsageError, match="either a goal or plan"):
        asyncio.run(anext(branchwork.stream()))


def test_an_answer_of_the_wrong_type_goes_back_to_the_model(given):
    class Count(BaseModel):
        words: int

    keywords = given(answer=steps('{"words": "few"}', '```json\n{"words": 1}\n```'))
    result = branchwork.run("Count the words", answer_type=Count, **keywords)
    assert result.value == Count(words=1)
    first, second = (seen for seen in keywords["model"].requests if stage(seen) == "answer")
    assert '"words"' in first.text and "valid integer" in second.last
    assert branchwork.resume(result.run_id, answer_type=Count).value == Count(words=1)


def test_sync_and_async_tools_serve_a_run(given):
    @branchwork.tool
    def double(number: int) -> int:
        assert threading.current_thread() is not threading.main_thread()
        return 2 * number

    async def shout(text: str) -> str:
        return text.upper()

    def execute(seen):
        results = [message["content"] for message in seen.messages if message["role"] == "tool"]
        return submit(" ".join(results)) if results else [call("double", number="21"), call("shout", text="hi")]

    result = branchwork.run("Use both", tools=[double, shout], **given(plan=split(subtask("Use")), execute=execute))
    assert result.tasks[0].result == "42 HI"


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"max_step": 3}, "max.step"),
        ({"max_steps": 0}, "max.steps"),
        ({"model": 4.5}, "model"),
        ({"checks": [5]}, "must be strings"),
        ({"tools": "shell"}, "made from a function"),
        ({"agents": branchwork.BaseAgent}, "has no abilities"),
        ({"human": input}, "async def respond"),
        ({"on_event": "print"}, "takes a function"),
        ({"checks": [lambda: True]}, "must take one argument"),
        ({"checks": [lambda context: (yield)]}, "would never run"),
        ({"answer_type": threading.Thread}, "no JSON Schema"),
    ],
)
def test_a_wrong_argument_is_named_before_any_model_call(given, wrong, message):
    keywords = given()
    with pytest.raises(branchwork.UsageError, match=message):
        branchwork.run("Write a note", **keywords | wrong)
    assert keywords["model"].requests == []


def test_the_keywords_are_the_settings_and_what_only_a_program_can_bring():
    own = {"tools", "agents", "human", "answer_type", "on_event", "trust", "goal_file", "after", "branch", "attach"}
    own |= {"check_kinds"}
    assert set(Keywords.__annotations__) == set(Settings.model_fields) | own


def test_every_public_name_resolves():
    assert [getattr(branchwork, name).__name__ for name in dir(branchwork)] == sorted(branchwork.__all__)
    assert not hasattr(branchwork, "walk")


def test_importing_loads_nothing_heavy():
    program = "import sys, branchwork; print(*sys.modules); branchwork.run; print(*sys.modules)"
    bare, ready = (
        set(line.split()) for line in subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    )
    assert not bare & {"pydantic", "jinja2", "yaml", "asyncio", "branchwork.api"}
    assert not ready & {"openai", "numpy", "mcp", "fastapi", "rich", "typer", "trafilatura"}


def test_resume_refuses_an_unknown_keyword_though_the_run_has_ended(workspace):
    branchwork.run("Do it", model=ScriptedModel(script(plan=split(subtask("A")))), workspace=workspace)
    with pytest.raises(branchwork.UsageError, match="unknown setting retry"):
        branchwork.resume(workspace=workspace, retry="1")
