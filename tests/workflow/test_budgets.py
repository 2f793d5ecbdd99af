import asyncio

import pytest

from branchwork.config.settings import Price
from branchwork.data_structure.run import events as ev
from branchwork.errors import UsageError
from branchwork.testing import ScriptedModel, call
from tests.scripts import script, steps, submit, subtask
from tests.workflow.scenarios import events_of, plan, resume, start, statuses

THREE = plan(subtask("a"), subtask("b"), subtask("c"))
CALLS = 8  # An executor's and a judge's for each subtask, then the answer and its judge.
PRICE = Price(input=100, output=200)


def test_the_token_budget_pauses_and_only_a_higher_one_goes_on(workspace):
    model = ScriptedModel(script())
    paused = start(THREE, workspace, model, max_tokens=2_500)
    assert paused.status == "paused" and "--max-tokens" in paused.message
    assert 0 < paused.usage.total_tokens <= 2_500
    assert "failed" not in statuses(paused)

    again = resume(workspace, model)
    assert (again.status, again.usage) == ("paused", paused.usage)

    done = resume(workspace, model, max_tokens=100_000)
    assert (done.status, done.usage.calls, len(model.requests)) == ("done", CALLS, CALLS)


def test_the_cost_budget_pauses_and_a_higher_one_goes_on(workspace):
    model = ScriptedModel(script(), price=PRICE)
    paused = start(THREE, workspace, model, max_cost=0.25)
    assert paused.status == "paused" and "--max-cost" in paused.message
    assert 0 < paused.usage.cost <= 0.25

    done = resume(workspace, model, max_cost=10)
    assert (done.status, done.usage.calls) == ("done", CALLS)
    assert done.usage.cost == pytest.approx((100 * done.usage.prompt_tokens + 200 * done.usage.completion_tokens) / 1e6)


def test_a_cost_cap_on_an_unpriced_model_is_refused_before_any_call(workspace):
    model = ScriptedModel(script())
    with pytest.raises(UsageError, match="--max-cost needs a price for 'scripted'"):
        start(THREE, workspace, model, max_cost=1)
    assert model.requests == []


def test_the_time_budget_lets_the_call_in_flight_finish_and_then_pauses(workspace):
    naps = []

    async def nap():
        await asyncio.sleep(0.15)
        naps.append(1)
        return "rested"

    model = ScriptedModel(script(execute=steps(call("nap"), submit())))
    paused = start(plan(subtask("rest")), workspace, model, [nap], max_time=0.1)
    assert paused.status == "paused" and "--max-time" in paused.message
    assert paused.seconds >= 0.1
    assert len(naps) == sum(isinstance(event, ev.CallStarted) for event in events_of(workspace))

    assert resume(workspace, model, [nap], max_time=600).status == "done"
    assert naps == [1]


def test_parallel_subtasks_share_one_budget(workspace):
    model = ScriptedModel(script(), latency=0.02)
    wide = plan(*(subtask(f"part {number}", needs=[]) for number in range(8)))
    paused = start(wide, workspace, model, parallel=8, max_tokens=4_000)

    assert paused.status == "paused"
    assert 1 < paused.usage.calls == len(model.requests) < 8
    assert paused.usage.total_tokens <= 4_000
    assert resume(workspace, model, max_tokens=10**6).usage.calls == len(model.requests) == 18


def test_usage_is_counted_by_subtask_and_by_ability(workspace):
    result = start(THREE, workspace, ScriptedModel(script()))
    replies = [event for event in events_of(workspace) if isinstance(event, ev.Replied)]

    for task in result.tasks:
        own = [event.reply.usage.total_tokens for event in replies if event.task == task.id]
        assert (task.usage.calls, task.usage.total_tokens) == (2, sum(own))
    by_ability = result.usage_by_ability
    assert {name: usage.calls for name, usage in by_ability.items()} == {
        "task_execution": 3,
        "task_evaluation": 4,
        "summarization": 1,
    }
    assert sum(usage.total_tokens for usage in by_ability.values()) == result.usage.total_tokens
