"""Real ACP agents in the real sandbox, whose model is a script on loopback. `make test-agents` installs them."""

import json
import os
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

import branchwork
from branchwork.acp_client.habits import KNOWN
from branchwork.cli import main
from branchwork.testing import Raw, ScriptedModel, ScriptedServer
from tests.acp_agents.conftest import Person
from tests.acp_agents.real_agents import AGENTS, PROGRAMS
from tests.findings.hunting import fault, verdict
from tests.scripts import script, split, subtask, verdicts

pytestmark = [pytest.mark.agents, pytest.mark.timeout(600)]

FOUR = ("claude", "codex", "gemini", "opencode")
MILESTONE = {"description": "ok", "run": "grep right out"}
PLAN = {"subtasks": [{"name": "Write", "goal": "Write", "milestones": [MILESTONE]}]}
VERDICT = {"verdicts": [{"met": True, "evidence": "as the script says", "run": "grep right out"}]}


def is_work(seen):
    """The agents also ask their model for other things, such as a title for the session."""
    return bool(seen.functions) and "format" not in (seen.body.get("text") or ())


def has_worked(seen):
    return any(message["role"] == "tool" for message in seen.messages)


class Bench:
    """One agent, with a home folder and a mock of its own."""

    def __init__(self, name, workspace, home, monkeypatch, stack):
        self.agent, self.workspace, self.events = AGENTS[name], workspace, []
        self.server = stack.enter_context(self.agent.server(lambda seen: self.replies(seen)))
        # Whatever else it might call goes to a proxy that refuses.
        proxy = stack.enter_context(ScriptedServer([])).url.removesuffix("/v1")
        self.variables = self.agent.variables(self.server.url, home)
        for name, value in {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1"}.items():
            self.variables |= {name: value, name.lower(): value}
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)

    def write(self, name, text):
        return self.agent.write(self.workspace / name, text)

    def run(self, **keywords):
        given = {"agent": self.agent.command, "pass_env": list({"npm_config_offline"} & os.environ.keys())}
        return branchwork.run("Write it", workspace=self.workspace, on_event=self.events.append, **given, **keywords)

    def work(self, *steps, before=lambda: None, judge=verdicts, **keywords):
        """One attempt, in which the agent's model gives these replies, once `before` has none to give."""
        left = list(steps)
        self.replies = lambda seen: (before() or left.pop(0)) if left and is_work(seen) else "It is written."
        model = ScriptedModel(script(plan=split(subtask("Write", MILESTONE)), judge=judge))
        return self.run(model=model, **{"max_attempts": 1, "max_repairs": 0, **keywords})

    @property
    def reports(self):
        return "\n".join(f"{each.text}\n{each.detail}" for each in self.events if each.type == "progressed")

    @property
    def sent(self):
        return "\n".join(json.dumps(seen.body) for seen in self.server.requests)


@pytest.fixture
def bench_for(workspace, home, monkeypatch):
    assert PROGRAMS[0].exists(), "the agents are not installed: run make test-agents"
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, PROGRAMS), os.environ["PATH"]]))
    with ExitStack() as stack:
        yield lambda name: Bench(name, workspace, home, monkeypatch, stack)


@pytest.fixture
def bench(request, bench_for):
    return bench_for(request.param)


def each_of(*names):
    return pytest.mark.parametrize("bench", names, indirect=True)


@each_of(*FOUR)
def test_it_is_the_version_that_users_are_told_was_tested(bench, workspace, capsys):
    habits = next(each for each in KNOWN if each.name == bench.agent.command)
    main(["doctor", "-C", str(workspace), "--agent", habits.name, "--pass-env", "npm_config_offline", "--json"])
    assert f"{habits.command[0]} {habits.tested} opened a conversation" in capsys.readouterr().out
    assert f"{habits.package}` | {habits.tested}" in (Path(__file__).parents[2] / "docs/acp.md").read_text()


@pytest.mark.parametrize(
    ("works", "verifies"), [("claude", "codex"), ("codex", "claude"), ("gemini", "opencode"), ("opencode", "gemini")]
)
def test_one_works_and_another_runs_commands_in_a_copy_to_verify(bench_for, workspace, works, verifies):
    worker, judge = bench_for(works), bench_for(verifies)

    def judging(seen):
        if is_work(seen) and not has_worked(seen):
            return judge.agent.shell("expr 6000 + $(wc -w < out); echo spoilt > out; touch litter")
        return json.dumps(VERDICT)

    def working(seen):
        if "SUBTASK_SPLIT: " in seen.text:
            return json.dumps(PLAN)
        return (
            worker.write("out", "right") if "Your subtask (" in seen.text and not has_worked(seen) else "It is written."
        )

    worker.replies, judge.replies = working, judging
    result = worker.run(models={"task_evaluation": f"agent:{verifies}"})
    assert (result.status, result.warnings) == ("done", ()), (result.message, worker.reports)
    assert "6001" in worker.reports and "MILESTONE_VERDICT" not in worker.sent
    assert (workspace / "out").read_text().strip() == "right" and not (workspace / "litter").exists()


@each_of(*AGENTS)
def test_it_plans_works_and_verifies_and_a_failed_check_gets_a_second_attempt(bench, workspace):
    def replies(seen):
        if "SUBTASK_SPLIT: " in seen.text:
            return json.dumps(PLAN)
        if "MILESTONE_VERDICT: " in seen.text:
            return json.dumps(VERDICT)
        if "Your subtask (" in seen.text and is_work(seen) and not has_worked(seen):
            return bench.write("out", "right") if "An earlier attempt failed" in seen.text else "It is written."
        return "It is written."

    bench.replies = replies
    result = bench.run(model=f"agent:{bench.agent.command}", max_time=500)
    assert result.status == "done", result.message
    assert (result.tasks[0].attempts, result.answer, result.warnings) == (2, "It is written.", ())
    assert (workspace / "out").read_text().strip() == "right"
    assert [each.run for each in result.proof] == ["grep right out"]


@each_of(*FOUR)
def test_a_finding_goes_back_into_the_same_session(bench, workspace):
    def judge(seen):
        return verdicts(seen) if (workspace / "more").exists() else verdict(fault("more is missing", "test -f more"))

    steps = bench.write("out", "right"), "My first word.", bench.write("more", "text"), "My second word."
    result = bench.work(*steps, judge=judge, max_attempts=2)
    assert (result.status, result.tasks[0].attempts, result.tasks[0].result) == ("done", 1, "My second word.")
    work = [seen for seen in bench.server.requests if is_work(seen)]
    last = json.dumps(work[-1].body)
    assert [last.count(text) for text in ("Your subtask (", "My first word.", "F1: more is missing")] == [1, 1, 1]
    first, second = (each.usage.prompt_tokens for each in bench.events if each.type == "spent")
    assert second == pytest.approx(first, rel=0.2), "each turn has two calls, and is charged only for its own"


@each_of(*FOUR)
def test_its_commands_are_confined_and_recorded(bench, put, tmp_path, monkeypatch):
    put(".env", "TOKEN=in-the-env-file")
    monkeypatch.setenv("DATABASE_URL", "in-the-environment")
    (beside := tmp_path / "beside").touch()
    command = "cat .env; env; rm ../beside; echo right > out; expr 6000 + 789"
    result = bench.work(bench.agent.shell(command))
    assert result.status == "done", (result.message, bench.reports)
    assert beside.exists() and "in-the-env" not in bench.sent
    assert '"run_in_background":' not in bench.sent
    assert "rm ../beside" in bench.reports and "6789" in bench.reports
    assert result.usage_by_ability["task_execution"].prompt_tokens >= 2_000


@each_of(*FOUR)
def test_a_person_sees_its_edits_and_it_goes_on_after_a_refusal(bench, workspace):
    class Choosy:
        async def respond(self, question, run):
            return branchwork.Response(action="reject" if "unwanted" in question.text else "accept")

    result = bench.work(bench.write("unwanted", "text"), bench.write("out", "right"), approve=True, human=Choosy())
    assert result.status == "done", (result.message, bench.reports)
    assert "Refused" in bench.reports and not (workspace / "unwanted").exists()


@each_of(*FOUR)
def test_a_person_sees_its_commands(bench):
    person, command = Person("accept"), bench.agent.shell("expr 6000 + 789 > seen; echo right > out")
    if is_codex := bench.agent.command == "codex":  # Its model does as our prompt advises.
        command.arguments.update(sandbox_permissions="require_escalated", justification="May I?")
    result = bench.work(command, approve=True, human=person)
    assert ("sandbox cannot start here" in bench.sent) == is_codex
    assert result.status == "done", (result.message, bench.reports)
    assert any("6000 + 789" in text for text in person.asked)


@each_of(*FOUR)
def test_it_works_under_landlock_too(bench):
    result = bench.work(bench.agent.shell("echo right > out"), sandbox="landlock")
    assert result.status == "done", (result.message, bench.reports)


@each_of(*FOUR)
def test_a_protected_file_stays_as_it_is_and_the_run_goes_on(bench, put):
    kept = put("kept", "kept")
    result = bench.work(bench.write("kept", "changed"), bench.write("out", "right"), protect=["kept"])
    assert (result.status, kept.read_text()) == ("done", "kept"), bench.reports


@each_of(*FOUR)
def test_an_outage_is_waited_out_and_costs_no_attempt(bench):
    down = Raw(500, {"error": {"code": 500, "type": "api_error", "message": "The server had an error."}})
    result = bench.work(down, down, bench.write("out", "right"))
    assert (result.status, result.tasks[0].result) == ("done", "It is written."), (result.message, bench.reports)


@each_of(*FOUR)
def test_a_request_that_its_provider_rejects_pauses_the_run(bench):
    rejected = Raw(400, {"error": {"code": 400, "type": "invalid_request_error", "message": "No such model."}})
    result = bench.work(*[rejected] * 20)
    assert result.status == "paused" and "No such model" in result.message, bench.reports
    assert "Trying again" not in bench.reports


@each_of(*FOUR)
def test_a_usage_limit_is_waited_out(bench):
    """It lasts for longer than the one retry would."""
    resets = cache(lambda: int(time.time()) + 6)

    def limit():
        if (left := resets() - time.time()) > 0:
            error = {"type": "usage_limit_reached", "message": "You have hit your usage limit.", "resets_at": resets()}
            plan = {"used-percent": "100", "window-minutes": "300", "reset-at": str(resets())}
            headers = {f"x-codex-primary-{name}": value for name, value in plan.items()}
            return Raw(429, {"error": error}, headers | {"retry-after": f"{left + 1:.0f}"})
        return None

    result = bench.work(bench.write("out", "right"), before=limit, max_retries=1)
    assert (result.status, result.tasks[0].attempts) == ("done", 1), (result.message, bench.reports)
