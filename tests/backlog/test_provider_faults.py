"""A request that gets no answer costs its own item at most. What every request meets costs none."""

import pytest

import branchwork
from branchwork.cli import main
from branchwork.models import backoff
from branchwork.testing import Raw, ScriptedServer, call
from tests.acp_agents.conftest import agent, home  # noqa: F401
from tests.models.support import error, said
from tests.scripts import script, split, stage, steps, submit, subtask, turn, write

LIST = "- [ ] First\n- [ ] Second, a HAZARD\n- [ ] Third\n- [ ] Fourth\n- [ ] Fifth\n"
ALL_BUT_THE_SECOND = ["done", "failed", "done", "done", "done"]
WORKS = script(execute=lambda seen: steps(write(f"{seen.task}.txt"), submit())(seen))
MALFORMED = error(400, "An assistant message with a tool call must be followed by tool messages")


@pytest.fixture(autouse=True)
def backlog(put, monkeypatch):
    monkeypatch.setattr(backoff, "LONGEST_DELAY", 0.001)
    put("tasks.md", LIST)


def night(workspace, server, **flags):
    return branchwork.run(plan=workspace / "tasks.md", workspace=workspace, base_url=server.url, **flags)


def failing(when, fault):
    return ScriptedServer(lambda seen: fault if when(seen) else WORKS(seen))


def planned(seen, plan):
    return plan if stage(seen) == "plan" else WORKS(seen)


def statuses(result):
    return [task.status for task in result.tasks]


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "Unsuitable input"),
        error(400, "Unsuitable input", code="content_filter"),
        error(403, "Unsuitable input"),
        error(500, "Unsuitable input"),
        error(400, "Unsuitable input", code="tool_use_failed"),
    ],
)
def test_words_that_the_endpoint_will_not_take_fail_only_their_item(workspace, fault):
    with failing(lambda seen: "HAZARD" in seen.text, fault) as server:
        result = night(workspace, server)
        assert (result.status, statuses(result)) == ("failed", ALL_BUT_THE_SECOND)
        assert "Unsuitable input" in result.message
        assert main(["skip", "--task", "2", "-C", str(workspace)]) == 0
        assert branchwork.resume(workspace=workspace).status == "done"


@pytest.mark.parametrize("fault", [MALFORMED, error(503, "Reset"), Raw(drop=True)])
@pytest.mark.parametrize("role", ["execute", "judge"])
def test_a_conversation_that_gets_no_answer_is_replaced_by_a_new_one(workspace, role, fault):
    def serve(seen):
        if seen.task == "2" and stage(seen) == role and not met:
            met.append(seen)
            return call("read_file", path="odd.txt")
        return fault if turn(seen) and "odd.txt" in str(seen.messages) else WORKS(seen)

    met = []
    with ScriptedServer(serve) as server:
        result = night(workspace, server)
    assert (result.status, [task.attempts for task in result.tasks]) == ("done", [1, 2, 1, 1, 1])


@pytest.mark.parametrize(
    "fault",
    [error(400, "No such parameter"), error(404, "No such model"), error(403, "No"), error(400, "content_filter")],
)
def test_what_every_request_gets_pauses_at_once_and_costs_no_attempt(workspace, fault):
    broken = [True]
    with failing(lambda seen: broken, fault) as server:
        assert (night(workspace, server).status, len(server.requests)) == ("paused", 1)
        broken.clear()
        result = branchwork.resume(workspace=workspace)
    assert (result.status, {task.attempts for task in result.tasks}) == ("done", {1})


@pytest.mark.parametrize("fault", [MALFORMED, error(400, "Refused", code="content_filter")])
def test_what_every_item_meets_and_no_short_request_pauses_at_the_third(workspace, fault):
    with failing(turn, fault) as server:
        result = night(workspace, server)
    assert (result.status, statuses(result)) == ("paused", ["failed", "failed", "doing", "todo", "todo"])


@pytest.mark.parametrize(
    ("fault", "every_nth_probe_passes"),
    [
        (error(500, "Oops"), 99),
        (error(500, "Oops"), 3),
        (error(429, "Tokens"), 1),
        (error(200, "Slow down", type="rate_limit_error"), 1),
    ],
)
def test_an_outage_is_still_waited_out(workspace, fault, every_nth_probe_passes):
    failed = []

    def down(seen):
        failed.extend([seen] * (seen.task == "2"))
        return 0 < len(failed) < 40 and (seen.task or len(failed) % every_nth_probe_passes)

    with failing(down, fault) as server:
        result = night(workspace, server)
    assert (result.status, {task.attempts for task in result.tasks}) == ("done", {1})


def test_a_malformed_conversation_does_not_take_the_tools_from_a_resumed_run(workspace, caplog):
    faults = [error(401, "No key")]
    with ScriptedServer(lambda seen: faults[0] if seen.task == "1" and turn(seen) else WORKS(seen)) as server:
        assert night(workspace, server).status == "paused"
        faults[0] = MALFORMED
        assert statuses(branchwork.resume(workspace=workspace))[1:] == ["done"] * 4
    assert "rejects tools" not in caplog.text


def test_a_request_that_is_over_a_whole_minutes_limit_is_shortened(workspace, put):
    put("big.txt", "many words here\n" * 700)
    limit = error(429, "Request too large for m on tokens per min (TPM): Limit 10000, Requested 11000.")
    replies = iter([call("read_file", path="big.txt", offset=at) for at in range(1, 5)])
    reads = script(execute=lambda seen: next(replies, submit()))
    with ScriptedServer(lambda seen: limit if seen.size > 40_000 else reads(seen)) as server:
        assert night(workspace, server).status == "done"
    assert any(seen.size > 40_000 for seen in server.requests)


@pytest.mark.parametrize("words", ["API Error: 400 Unsuitable input", "API Error: 500 Unsuitable input"])
def test_words_that_a_coding_agents_provider_will_not_take_fail_only_their_item(workspace, agent, words):  # noqa: F811
    command = agent(f"if 'HAZARD' in it.prompt: raise it.Refusal(-32603, {words!r})\nit.say('Done.')")
    with ScriptedServer(WORKS) as server:
        result = night(workspace, server, agent=command, max_attempts=1)
    assert (statuses(result), "Unsuitable input" in result.message) == (ALL_BUT_THE_SECOND, True)


def test_a_coding_agent_that_always_crashes_does_not_fail_the_whole_list(workspace, agent):  # noqa: F811
    with ScriptedServer(WORKS) as server:
        result = night(workspace, server, agent=agent("os._exit(1)"))
    assert (result.status, statuses(result)[3:]) == ("paused", ["todo", "todo"])


@pytest.mark.parametrize("words", ["Unable to connect to API (ECONNRESET)", "fetch failed", "Internal server error"])
def test_a_coding_agents_outage_is_waited_out_though_it_names_no_status(workspace, put, agent, words):  # noqa: F811
    put("tasks.md", "- [ ] First\n")
    with ScriptedServer(WORKS) as server:
        command = agent(f"if it.number < 3: raise it.Refusal(-32603, {words!r})\nit.say('Done.')")
        result = night(workspace, server, agent=command)
    assert (result.status, result.tasks[0].attempts) == ("done", 1)


def test_an_endpoint_that_gives_only_empty_replies_does_not_fail_the_whole_list(workspace):
    with ScriptedServer(lambda seen: "") as server:
        result = night(workspace, server)
    assert (result.status, statuses(result)[3:]) == ("paused", ["todo", "todo"])


def test_a_field_is_not_given_up_for_a_refusal_that_only_happens_to_name_it(workspace):
    with failing(lambda seen: seen.task == "2", error(400, "Malformed stream of messages")) as server:
        assert statuses(night(workspace, server)) == ALL_BUT_THE_SECOND
    assert all(seen.body.get("stream") for seen in server.requests if seen.task == "5")


@pytest.mark.parametrize("fault", [error(500, "Oops"), error(403, "No"), said(finish="content_filter")])
def test_a_subtask_whose_evaluator_gets_no_answer_is_not_done_on_its_checks(workspace, fault):
    plan = split(subtask("a", {"description": "It is there", "run": "test -f 1.txt"}), subtask("b"))
    with ScriptedServer(
        lambda seen: fault if (seen.task, stage(seen)) == ("1", "judge") else planned(seen, plan)
    ) as it:
        result = branchwork.run("Do it", workspace=workspace, base_url=it.url)
    assert (result.status, result.tasks[0].status) == ("failed", "failed")


@pytest.mark.parametrize(
    ("fault", "tasks", "status", "again"),
    [
        (error(500, "Oops"), ["0"], "unverified", ["retry", "--task", "0"]),
        (error(403, "No"), ["0"], "unverified", ["retry", "--task", "0"]),
        (error(400, "No", code="content_filter"), ["0", ""], "paused", ["resume"]),
    ],
)
def test_a_goal_whose_evaluator_gets_no_answer_is_not_done_on_its_checks(workspace, fault, tasks, status, again):
    def serve(seen):
        return fault if stage(seen) == "judge" and seen.task in broken else planned(seen, split(subtask("a")))

    broken = [*tasks]
    with ScriptedServer(serve) as server:
        result = branchwork.run("Do it", checks=["test -f 1.txt"], workspace=workspace, base_url=server.url)
        assert result.status == status
        broken.clear()
        assert main([*again, "-C", str(workspace)]) == 0


@pytest.mark.parametrize("fault", [error(403, "Rate limit exceeded"), error(400, "ThrottlingException: please wait")])
def test_a_rate_limit_under_another_status_costs_no_attempt(workspace, fault):
    with failing(lambda seen: seen.task == "2", fault) as server:
        result = night(workspace, server)
    assert (result.status, statuses(result)[:3]) == ("paused", ["done", "doing", "todo"])


@pytest.mark.parametrize(
    "faults", [[error(404, "No such model"), error(503, "Loading")], [error(403, "No")], [error(500, "Oops")] * 10]
)
def test_a_fault_that_passes_just_before_a_probe_costs_nothing(workspace, put, faults):
    put("tasks.md", "- [ ] First\n")
    left, events = iter(faults), []
    with ScriptedServer(lambda seen: next(left, None) or WORKS(seen)) as server:
        result = night(workspace, server, on_event=events.append)
    assert (result.status, [event for event in events if event.type == "declined"]) == ("done", [])


@pytest.mark.parametrize(
    ("words", "times"), [("Rate limit reached", 9), ("API Error: 503", 9), ("High demand", 9), ("API Error: 400", 1)]
)
def test_a_coding_agents_fault_that_passes_costs_no_attempt(workspace, put, agent, words, times):  # noqa: F811
    put("tasks.md", "- [ ] First\n")
    fails = f"'only tests' not in it.prompt and it.number <= {times}"
    with ScriptedServer(WORKS) as server:
        result = night(
            workspace, server, agent=agent(f"if {fails}: raise it.Refusal(-32603, {words!r})\nit.say('Done.')")
        )
    assert (result.status, result.tasks[0].attempts) == ("done", 1)


def test_an_evaluator_keeps_its_documents_though_the_worker_was_told_less(workspace, put):
    put("tasks.md", "- [ ] First, as SPEC.md says\n- [ ] Second, a HAZARD\n")
    put("SPEC.md", "It must be teal.")
    with failing(lambda seen: "HAZARD" in seen.text, error(400, "Unsuitable input")) as server:
        assert statuses(night(workspace, server)) == ["done", "failed"]
    assert ["must be teal" in seen.text for seen in server.requests if stage(seen) == "judge"] == [True]


def test_a_message_that_the_planner_could_not_be_asked_about_is_not_lost_in_silence(workspace):
    faults = [error(401, "No key")]
    with ScriptedServer(lambda seen: faults[0] if "HAZARD" in seen.text else WORKS(seen)) as server:
        assert night(workspace, server).status == "paused"
        assert main(["steer", "Drop the third", "-C", str(workspace)]) == 0
        faults[0] = error(400, "Unsuitable input")
        warnings = branchwork.resume(workspace=workspace).warnings
    assert any("did not change the plan" in each and "Unsuitable input" in each for each in warnings)


def test_a_prompt_stays_as_it_is_if_the_tuner_gets_no_answer(workspace):
    def serve(seen):
        return error(400, "No") if "HAZARD" in seen.text else "Work." if stage(seen) == "tune" else WORKS(seen)

    with ScriptedServer(serve) as server:
        assert statuses(night(workspace, server, tune_prompts=True)) == ALL_BUT_THE_SECOND


def test_a_typed_answer_that_is_declined_fails_with_the_reason(workspace):
    with failing(lambda seen: seen.task and stage(seen) == "answer", error(400, "Unsuitable input")) as server:
        assert "Unsuitable input" in night(workspace, server, answer_type=int).message
