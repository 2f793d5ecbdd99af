import asyncio
import sys
import threading

import pytest

import branchwork
from branchwork import BaseAgent, Message, ToolError, Usage
from branchwork.data_structure.questions import InboxMessage
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel
from tests.scripts import file, script, split, stage, subtask

JOB = split(subtask("Job", file("out.txt", "right"), ability="job"))


def agent(work):
    return type("Worker", (BaseAgent,), {"abilities": ("job",), "work": work})


def right(context):
    (context.workspace / "out.txt").write_text("right")


def run(workspace, worker, plan=JOB, model=None, **keywords):
    model = model or ScriptedModel(script(plan=plan))
    return branchwork.run("A job", model=model, agents=[worker], workspace=workspace, **keywords)


def resume(workspace, worker, **keywords):
    return branchwork.resume(model=ScriptedModel(script()), agents=[worker], workspace=workspace, **keywords)


@pytest.mark.parametrize("mode", ["tools", "text"])
def test_an_instance_does_the_subtask_and_hears_why_it_failed(workspace, mode):
    class Writer(BaseAgent):
        abilities = ("job",)

        def __init__(self, words):
            self._client, self.heard = iter(words), ()

        def work(self, task, context):
            self.heard += ((task.attempt, context.failure, context.prompt),)
            (context.workspace / "out.txt").write_text(next(self._client))
            return {"name": task.name}

    writer, model = Writer(["wrong", "right"]), ScriptedModel(script(plan=JOB), mode=mode)
    result = run(workspace, writer, model=model)
    assert (result.status, result.tasks[0].result, result.files.created) == ("done", '{"name": "Job"}', ("out.txt",))
    first, second = writer.heard
    assert first[:2] == (1, "") and "Do Job" in first[2]
    assert second[0] == 2 and "Not met" in second[1] and "Not met" in second[2]
    assert "execute" not in map(stage, model.requests)


@pytest.mark.parametrize("fault", [lambda: 1 / 0, sys.exit, lambda: next(iter(()))])
def test_an_exception_is_a_failed_attempt(workspace, fault):
    def work(self, task, context):
        right(context)
        return context.failure or fault()

    result = run(workspace, agent(work))
    assert (result.status, result.tasks[0].attempts) == ("done", 2)
    assert result.tasks[0].result.startswith("Worker raised ")


@pytest.mark.parametrize("in_a_thread", [False, True])
def test_it_has_results_tools_and_the_model_and_all_is_counted(workspace, in_a_thread):
    async def work(self, task, context):
        if task.name == "First":
            return "x" * 50_000
        await context.tools["write_file"](path="out.txt", content="right")
        with pytest.raises(ToolError, match="missing"):
            await context.tools["read_file"](path="missing")
        context.progress("Halfway", "of the way")
        context.spend(Usage(calls=1, prompt_tokens=7, cost=0.5))
        message, _ = await self.generate([Message(role="user", content="Hello")])
        return [len(context.results["First"]), await context.ask("Hello"), message.content]

    worker = agent((lambda *given: asyncio.run(work(*given))) if in_a_thread else work)()
    plan, events = split(subtask("First", ability="job"), subtask("Job", "it is good", ability="job")), []
    usual = script(plan=plan)
    model = ScriptedModel(lambda seen: "Hi." if seen.ability == "job" else usual(seen))
    result = run(workspace, worker, model=model, on_event=events.append)
    assert result.tasks[1].result == '[50000, "Hi.", "Hi."]'
    assert (result.usage_by_ability["job"].calls, result.usage.cost) == (3, 0.5)
    told = [event.text for event in events if event.type == "progressed"]
    assert told[:2] == ["write_file: path=out.txt, content=right", "write_file returned"] and told[-1] == "Halfway"
    assert any("Halfway\n=> of the way" in seen.text for seen in model.requests if stage(seen) == "judge")


def test_interrupted_work_is_never_repeated_silently(workspace):
    heard = []

    async def work(self, task, context):
        heard.append(context.failure)
        if task.attempt == 1:
            raise KeyboardInterrupt
        right(context)

    with pytest.raises(KeyboardInterrupt):
        run(workspace, agent(work))
    result = resume(workspace, agent(work))
    assert result.status == "done" and "may have taken effect" in heard[1]
    assert any("Worker was interrupted in subtask 1" in warning for warning in result.warnings)


def test_spending_past_the_budget_pauses_and_fails_nothing(workspace):
    def work(self, task, context):
        try:
            while not context.failure:
                context.spend(Usage(calls=1, prompt_tokens=40_000))
        except Exception as error:
            raise RuntimeError("wrapped by a framework") from error
        right(context)

    paused = run(workspace, agent(work), max_tokens=100_000, max_attempts=1)
    assert (paused.status, paused.usage_by_ability["job"].total_tokens) == ("paused", 160_000)
    assert resume(workspace, agent(work), max_tokens=500_000).status == "done"


def test_cancel_ends_it(workspace, tmp_path):
    ended, home = threading.Event(), tmp_path / "home"

    def work(self, task, context):
        with Records(home, None) as records:
            records.journal.post(records.find(None, workspace), InboxMessage(kind="cancel"))
        try:
            while not ended.wait(0.02):
                context.progress("Still here")
        finally:
            ended.set()

    assert run(workspace, agent(work), home=home).status == "failed"
    assert ended.wait(5)


def test_approve_asks_before_the_work(workspace):
    result = run(workspace, agent(lambda self, task, context: right(context)), approve=True)
    assert (result.status, result.questions[0].text) == ("paused", "Worker.work: Do Job")
    assert not (workspace / "out.txt").exists()


@pytest.mark.parametrize("work", ["a poem", None, property(lambda self: 1 / 0)])
def test_an_unrelated_attribute_called_work_is_left_alone(workspace, work):
    result = run(workspace, agent(work), plan=split(subtask("Job", ability="job")))
    assert (result.status, result.tasks[0].result) == ("done", "finished")


def test_a_work_method_that_cannot_take_a_task_and_a_context_is_refused(workspace):
    with pytest.raises(branchwork.UsageError, match=r"Worker.work must take \(task, context\)"):
        run(workspace, agent(lambda self: "done"))
