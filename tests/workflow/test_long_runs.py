"""On default settings, a run stops for lack of progress or for money, and never for its length."""

import pytest

import branchwork
from branchwork.config.settings import Price
from branchwork.config.sources import load_settings
from branchwork.data_structure.messages import Usage
from branchwork.models import backoff
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from tests.scripts import script, split, stage, steps, submit, subtask, turn
from tests.workflow.scenarios import plan, resume, start, statuses

QUICK = {"snapshots": False, "rounds": 0}
DONE = call("REFINE_SUBMIT")


def parts(count, **more):
    return [subtask(f"part {number}", **more) for number in range(count)]


class Costly(ScriptedModel):
    """Each of the worker's requests has this usage."""

    def __init__(self, replies, price=None, **usage):
        super().__init__(replies, price=price)
        self._each = Usage(calls=1, **usage)

    async def complete(self, request):
        reply = await super().complete(request)
        return reply.model_copy(update={"usage": self._each}) if request.executing else reply


def test_each_subtask_that_is_done_renews_the_token_allowance(workspace):
    result = start(plan(*parts(4)), workspace, Costly(script(), prompt_tokens=60_000_000), **QUICK)
    assert (result.status, result.usage.total_tokens > 240_000_000) == ("done", True)


def test_a_run_that_gets_nothing_done_pauses_and_resume_renews_the_allowance(workspace):
    work = steps(*(call("calculate", expression=f"{number}+1") for number in range(3)), submit())
    model = Costly(script(execute=work), prompt_tokens=22_000_000)
    paused = start(plan(*parts(1)), workspace, model, **QUICK)
    assert (paused.status, paused.usage.calls) == ("paused", 3) and "no subtask was done" in paused.message
    assert resume(workspace, model).status == "done"


def test_a_known_price_is_capped_at_100_dollars_and_the_run_says_so_first(workspace, caplog):
    model = Costly(script(), Price(input=1, output=1), prompt_tokens=10, cost=40)
    paused = branchwork.run(plan=plan(*parts(4)), workspace=workspace, model=model, **QUICK)
    assert "pauses at $100" in caplog.text
    assert (paused.status, paused.usage.cost < 121, "higher --max-cost" in paused.message) == ("paused", True, True)
    assert resume(workspace, model, max_cost=200).status == "done"


@pytest.mark.parametrize(("dollars", "in_force"), [(5, 5), (101, None)])
def test_a_file_that_is_not_trusted_can_only_lower_the_default_cap(workspace, put, dollars, in_force):
    put("branchwork.yaml", f"max_cost: {dollars}")
    assert load_settings({"workspace": workspace}).settings.max_cost == in_force


def mended_by(goal):
    def refine(seen):
        return DONE if turn(seen) else call("SUBTASK_MODIFY", target_subtask_id=seen.task, goal=goal(seen))

    return script(execute=lambda seen: submit(success=f"Mend {seen.task}!" in seen.text), refine=refine)


def test_repairs_that_work_do_not_count(workspace):
    model = ScriptedModel(mended_by(lambda seen: f"Mend {seen.task}!"))
    result = start(plan(*parts(32)), workspace, model, max_attempts=1, **QUICK)
    assert (result.status, [task.attempts for task in result.tasks]) == ("done", [2] * 32)


def test_a_subtask_that_is_given_up_takes_no_repair_from_the_next(workspace):
    model = ScriptedModel(mended_by(lambda seen: "Mend 2!" if seen.task == "2" else "In vain"))
    result = start(plan(*parts(2, needs=[])), workspace, model, max_attempts=1, **QUICK)
    assert statuses(result) == ["failed", "done"]


@pytest.mark.parametrize(("width", "flags"), [(50, {}), (5, {"max_width": 5})])
def test_a_first_plan_is_as_wide_as_the_limit(workspace, width, flags):
    planned = split(*(subtask(f"part {number}", {"description": "it is made"}) for number in range(width)))
    result = start("Do it all", workspace, ScriptedModel(script(plan=planned)), **QUICK, **flags)
    assert statuses(result) == ["done"] * width


def test_a_models_check_has_as_long_as_the_users(workspace):
    planned = split(subtask("slow", {"description": "the suite passes", "run": "sleep 0.5"}))
    result = start("Do it", workspace, ScriptedModel(script(plan=planned)), command_timeout=0.1, **QUICK)
    assert (result.status, result.tasks[0].attempts) == ("done", 1)


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(backoff, "LONGEST_DELAY", 0.001)


def down_for(failures, fault):
    """The endpoint serves the worker, and then fails that many requests."""
    left = iter(range(failures))
    return lambda seen: fault if stage(seen) != "execute" and next(left, None) is not None else script()(seen)


@pytest.mark.parametrize(
    ("fault", "flags", "status"),
    [
        (Raw(503, "Down"), {}, "done"),
        (Raw(500, "Oops", {"Retry-After": "0"}), {}, "done"),
        (Raw(503, "Down"), {"fallback_model": "other"}, "done"),
        (Raw(503, "Down"), {"max_retries": 10}, "paused"),
        (Raw(400, {"error": {"code": "tool_use_failed"}}), {}, "paused"),
    ],
)
def test_an_outage_is_waited_out_unless_retries_are_bounded(workspace, short_waits, fault, flags, status):
    with ScriptedServer(down_for(30, fault)) as server:
        assert start(plan(*parts(1)), workspace, base_url=server.url, **QUICK, **flags).status == status


def test_the_wait_for_an_outage_ends_after_a_day(workspace, monkeypatch):
    async def no_wait(self):
        return None

    monkeypatch.setattr(backoff.Backoff, "wait", no_wait)
    monkeypatch.setattr(backoff, "FIRST_DELAY", 10_000)
    monkeypatch.setattr(backoff, "LONGEST_DELAY", 10_000)
    with ScriptedServer(down_for(1_000, Raw(503, "Down"))) as server:
        result = start(plan(*parts(1)), workspace, base_url=server.url, **QUICK)
    assert (result.status, "keeps failing" in result.message, len(server.requests) > 9) == ("paused", True, True)


def test_an_address_that_has_never_served_is_not_waited_for(workspace, short_waits):
    with ScriptedServer(lambda seen: Raw(body="<html>Sign in</html>")) as server:
        result = start(plan(*parts(1)), workspace, base_url=server.url, **QUICK)
    assert (result.status, len(server.requests)) == ("paused", 7)
