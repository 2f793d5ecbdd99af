"""What the real agents do when things go wrong, as the scripted one acts it out."""

import json
import time

import pytest

import branchwork
from branchwork.cli import main
from branchwork.models import backoff
from tests.acp_agents.conftest import WRITES, Person

BREAKS_DOWN = 'it.update("session_info_update", _meta={"codex": {"threadStatus": {"type": "systemError"}}})'
SOON = "import datetime as dt; soon = lambda: (dt.datetime.now(dt.UTC) + dt.timedelta(seconds=1)).isoformat()"
POOLS = "[dict(poolId='plan', meters=[dict(meterId='week', status='exceeded', resetsAt=soon())])]"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0.01)


def reports(events):
    return [(each.text, each.detail) for each in events if each.type == "progressed"]


@pytest.mark.parametrize(
    "outage",
    [
        f'{BREAKS_DOWN}; return it.say("We are experiencing high demand.")',
        "return",
        'raise it.Refusal(-32004, "Overloaded")',
        'raise it.Refusal(-32603, "API Error: 500 Internal server error")',
        'raise it.Refusal(429, "Slow down")',
    ],
)
def test_an_outage_is_waited_out_and_is_no_result(agent, run, outage):
    command = agent(f"if it.number < 3: {outage}\nassert 'Your subtask' in it.prompt; {WRITES}; it.say('Written.')")
    (task,) = run(agent=command).tasks
    assert (task.status, task.attempts, task.result) == ("done", 1, "Written.")


@pytest.mark.parametrize(
    ("said", "retries"), [("unexpected status 503", 2), ('{"error": {"message": "No such model"}}', 0)]
)
def test_an_outage_that_lasts_pauses_the_run(agent, run, events, said, retries):
    result = run(agent=agent(f"{BREAKS_DOWN}; it.say({said!r})"), max_retries=2)
    assert result.status == "paused" and said in result.message
    assert sum("Trying again" in text for text, _ in reports(events)) == retries


@pytest.mark.parametrize(
    "limit",
    [
        'raise it.Refusal(-32003, "Usage limit", {"resetsAt": soon()})',
        f'it.send(method="quota/status_update", params=dict(pools={POOLS})); raise it.Refusal(-32603, "Limit hit")',
    ],
)
def test_a_usage_limit_is_waited_out_until_it_resets(agent, run, limit):
    command = agent(
        f"""
        global began
        if it.number == 1: it.write("half", ""); began = time.time(); {limit}
        assert time.time() - began > 1 and "Go on" in it.prompt
        {WRITES}
        """,
        SOON,
    )
    (task,) = run(agent=command).tasks
    assert (task.status, task.attempts) == ("done", 1)


@pytest.mark.parametrize(
    ("said", "status"),
    [
        ("You’ve hit your usage limit. Purchase more credits or try again at 7:29 PM.", "done"),
        ("You've hit your limit · resets 3pm (Europe/Oslo)", "done"),
        ("Quota exceeded. Check your plan and billing details.", "paused"),
        ("You have reached your specified API usage limits.", "paused"),
    ],
)
def test_a_usage_limit_with_no_time_that_we_can_read_outlasts_the_retries(agent, run, monkeypatch, said, status):
    monkeypatch.setattr("branchwork.acp_client.outage._LONGEST_GUESS", 0.01)
    command = agent(f"if it.number < 5: raise it.Refusal(-32003, {said!a})\n{WRITES}")
    assert run(agent=command, max_retries=1).status == status


def test_a_pause_ends_the_wait_for_a_limit(agent, run, workspace):
    def pause(event):
        if "Trying again" in getattr(event, "text", ""):
            assert main(["pause", "-C", str(workspace)]) == 0

    limit = 'raise it.Refusal(-32003, "Usage limit", {"resetsAt": soon()})'
    began = time.monotonic()
    assert run(agent=agent(limit, SOON.replace("seconds", "hours")), on_event=pause).status == "paused"
    assert time.monotonic() - began < 60


def test_opencode_is_not_failed_for_waiting_in_silence(agent, run):
    command = agent(f"if it.number == 1: sys.stdin.readline(); return 'cancelled'\n{WRITES}", named="opencode")
    (task,) = run(agent=command, request_timeout=1).tasks
    assert (task.status, task.attempts) == ("done", 1)


@pytest.mark.parametrize("reason", ["end_turn", "cancelled"])
def test_an_agent_that_stops_at_a_refusal_is_told_why_and_goes_on(agent, run, reason):
    command = agent(f"""
        if it.number == 1: it.say("First a folder."); it.write("../outside", ""); return {reason!r}
        assert "outside the workspace" in it.prompt
        it.write(os.path.join(os.environ["TMPDIR"], "draft"), "a draft")
        {WRITES}; it.say(Path(os.environ["TMPDIR"], "draft").read_text())
    """)
    (task,) = run(agent=command).tasks
    assert (task.status, task.attempts, task.result) == ("done", 1, "a draft")


@pytest.mark.parametrize(
    ("name", "keywords", "setup"),
    [
        ("claude-agent-acp", {}, "default 1"),
        ("codex-acp", {}, "agent-full-access"),
        ("codex-acp", {"approve": True}, "read-only"),
        ("codex-acp", {"sandbox": "none"}, "workspace-write"),
        ("opencode", {"approve": True}, "ask"),
    ],
)
def test_a_known_agent_is_set_up_for_what_the_run_needs(agent, run, name, keywords, setup):
    turn = f"""
        {WRITES}
        edits = json.loads(os.environ.get("OPENCODE_PERMISSION", "{{}}")).get("edit", "")
        it.say(" ".join([it.mode + edits, os.environ.get("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "")]))
    """
    assert run(agent=agent(turn, named=name), human=Person("accept"), **keywords).tasks[0].result == setup


@pytest.mark.parametrize(
    ("logged_in", "passed", "account"),
    [(True, [], "Subscription"), (False, [], "Key"), (True, ["ANTHROPIC_API_KEY"], "Key")],
)
def test_claude_bills_its_login_before_an_exported_key_and_says_which(
    agent, run, home, events, monkeypatch, logged_in, passed, account
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-1234567890")
    (home / ".claude").mkdir()
    (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": {}} if logged_in else {}))
    top = "ACCOUNT = 'Key' if 'ANTHROPIC_API_KEY' in os.environ else 'Subscription'"
    run(agent=agent(WRITES, top, named="claude-agent-acp"), pass_env=passed)
    assert reports(events)[0][0] == f"claude-agent-acp bills this account: {account}"


def test_the_cost_budget_is_held_to_what_the_agent_reports(agent, workspace):
    turn = """
        for step in range(1, 100):
            it.update("usage_update", used=1, size=2, cost={"amount": step * 0.4, "currency": "USD"})
            if not it.may("notes", title="Write"): break
    """
    result = branchwork.run("Write it", workspace=workspace, agent=agent(turn, named="claude-agent-acp"), max_cost=1)
    assert result.status == "paused" and "--max-cost" in result.message
    assert result.usage.cost < 2


def test_the_token_budget_stops_a_turn(agent, run):
    result = run(agent=agent('while True: it.shell("seq 2000")'), max_tokens=50_000)
    assert result.status == "paused" and "--max-tokens" in result.message


def test_a_count_of_the_last_call_alone_is_scaled_up_and_marked(agent, run):
    top = "USAGE = dict(totalTokens=10_000, inputTokens=9_900, outputTokens=100)"
    result = run(agent=agent(f"for _ in range(4): {WRITES}", top, named="opencode"))
    usage = result.usage_by_ability["task_execution"]
    assert usage.estimated and 45_000 < usage.prompt_tokens <= 50_000


def test_a_notice_is_recorded_and_is_no_part_of_the_result(agent, run, events):
    command = agent(f'{WRITES}; it.update("notice", severity="warning", title="An old model"); it.say("Written.")')
    assert run(agent=command).tasks[0].result == "Written." and ("An old model", "") in reports(events)


def test_a_command_and_its_output_are_recorded_however_they_arrive(agent, run, events):
    command = agent(f"""
        it.update("tool_call", toolCallId="1", title="bash", status="in_progress", rawInput={{"cwd": "."}})
        it.update("tool_call_update", toolCallId="1", rawInput={{"command": "make"}})
        for piece in ("no ", "rule"):
            it.update("tool_call_update", toolCallId="1", _meta={{"terminal_output_delta": {{"data": piece}}}})
        it.update("tool_call_update", toolCallId="1", status="failed", _meta={{"terminal_exit": {{"exit_code": 2}}}})
        {WRITES}
    """)
    run(agent=command)
    assert reports(events)[:2] == [('bash: {"command": "make"}', ""), ("bash failed", "exit 2\nno rule")]


@pytest.mark.parametrize(("fault", "status"), [('raise it.Refusal(529, "Overloaded")', "done"), ("return", "paused")])
def test_by_default_an_outage_outlasts_the_retries_and_empty_turns_do_not(agent, run, monkeypatch, fault, status):
    monkeypatch.setattr(backoff, "LONGEST_DELAY", 0.001)
    assert run(agent=agent(f"if it.number < 12: {fault}\n{WRITES}")).status == status


@pytest.mark.parametrize(
    "said",
    [
        "Your access token could not be refreshed because your refresh token was revoked. Please sign in again.",
        "Quota exceeded. Check your plan and billing details.",
    ],
)
def test_an_error_of_codex_that_only_a_person_can_mend_is_not_waited_out(agent, run, said):
    result = run(agent=agent(f"if it.number == 1: {BREAKS_DOWN}; it.say({said!r}); return\n{WRITES}"))
    assert result.status == "paused" and said[:30] in result.message


@pytest.mark.parametrize(
    "full",
    [
        f"{BREAKS_DOWN}; it.say('Codex ran out of room in the context window. Start a new thread.'); return",
        "raise it.Refusal(-32603, 'Internal error: Prompt is too long')",
    ],
)
def test_a_full_window_costs_an_attempt_and_not_the_night(agent, run, full):
    command = agent(f"if 'filled its model' not in it.prompt: {full}\n{WRITES}")
    (task,) = run(agent=command, max_retries=1).tasks
    assert (task.status, task.attempts) == ("done", 2)
