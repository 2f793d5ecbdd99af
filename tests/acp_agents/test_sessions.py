"""Findings go back into the session that did the work, which lasts as long as its attempt and no longer."""

import json
import subprocess

import pytest

import branchwork
from branchwork.errors import ProviderError
from branchwork.testing import ScriptedModel
from tests.acp_agents.conftest import PLAN, WRITES, Person
from tests.acp_agents.test_client import BEATS, has_ended
from tests.findings.hunting import fault, verdict
from tests.scripts import file, script, split, subtask, verdicts

NO_MORE = fault("more is missing", "test -f more")
FIXES = f"""
    if "F1: more is missing" not in it.prompt:
        {WRITES}; return it.say("Written.")
    it.write("more", ""); it.say(f"Prompt {{it.number}}, {{'whole' if 'Your subtask (' in it.prompt else 'short'}}.")
"""
TWO = split(subtask("Write", file("out.txt", "right")), subtask("Other", file("out.txt")))


def judge(seen):
    return verdicts(seen) if "F1" in seen.text or "more (" in seen.text else verdict(NO_MORE)


@pytest.fixture
def run(workspace):
    def run(command, plan=PLAN, judge=judge, **keywords):
        model = ScriptedModel(script(plan=plan, judge=judge))
        return branchwork.run("Write it", model=model, workspace=workspace, agent=command, **keywords)

    return run


@pytest.mark.parametrize(("plan", "keywords"), [(PLAN, {}), (TWO, {}), (PLAN, {"sandbox": "none"})])
def test_the_same_session_is_told_only_the_findings(agent, run, plan, keywords):
    result = run(agent(FIXES), plan, **keywords)
    assert (result.status, result.tasks[0].attempts, result.tasks[0].result) == ("done", 1, "Prompt 2, short.")


@pytest.mark.parametrize(
    "crash", ["if it.number == 2: os._exit(1)", f"if 'F1' not in it.prompt: {WRITES}; return sys.stdin.close()"]
)
def test_after_a_crash_a_new_session_is_told_everything(agent, run, crash):
    result = run(agent(f"\n    {crash}{FIXES}"))
    assert (result.status, result.tasks[0].attempts, result.tasks[0].result) == ("done", 1, "Prompt 1, whole.")


def test_a_pause_ends_its_program_and_the_resumed_run_tells_a_new_one_everything(agent, run, workspace):
    def no_credit(seen):
        raise ProviderError("No credit.")

    command = agent(f"\n    if 'F1' not in it.prompt: subprocess.Popen({BEATS!r}, shell=True){FIXES}")
    assert run(command, judge=no_credit).status == "paused" and has_ended(workspace / "beat")
    result = branchwork.resume(model=ScriptedModel(script(judge=judge)), workspace=workspace)
    assert (result.status, result.tasks[0].result) == ("done", "Prompt 1, whole.")


@pytest.mark.parametrize("first_attempt", [WRITES, "it.say('Nothing.')"], ids=["done", "failed"])
def test_its_program_has_ended_before_the_next_attempt_or_subtask(agent, run, first_attempt):
    command = agent(f"""
        import fcntl; global lock
        fcntl.flock(lock := os.open(".", os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        if "An earlier attempt failed" in it.prompt: {WRITES}
        else: {first_attempt}
    """)
    result = run(command, TWO, verdicts, max_repairs=0)
    assert (result.status, [each.attempts for each in result.tasks]) == ("done", [1 + (first_attempt != WRITES), 1])


def test_what_it_planted_for_git_is_set_aside_before_it_waits(agent, run, workspace):
    def looks(seen):
        planted.append((workspace / ".git/commondir").exists())
        return verdicts(seen)

    planted = []
    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    result = run(agent(f'{WRITES}; it.shell("echo elsewhere > .git/commondir")'), judge=looks)
    assert planted == [False] and "set aside" in result.warnings[0]


@pytest.mark.parametrize("running_total", [False, True])
def test_each_turn_is_charged_once(agent, run, running_total):
    total = "dict(totalTokens=1_100 * it.number, inputTokens=1_000 * it.number, outputTokens=100 * it.number)"
    fields = f"cost=dict(amount=0.25 * it.number, currency='USD'), cumulativeUsage={total if running_total else None}"
    result = run(agent(f"\n    it.update('usage_update', used=1, size=2, {fields}){FIXES}"))
    usage = result.usage_by_ability["task_execution"]
    assert (usage.total_tokens, usage.cost, usage.estimated) == (2_200, 0.5, False)


def test_an_approval_does_not_carry_over_to_the_next_turn(agent, run):
    person = Person("accept")
    assert run(agent(f"\n    it.shell('echo again'){FIXES}"), approve=True, human=person).status == "done"
    assert sum("echo again" in text for text in person.asked) == 2


def test_an_agent_that_verifies_keeps_its_session_and_the_tests_that_it_wrote(agent, run):
    verifier = agent(
        f"""
        global test
        if "round 2" in it.prompt:
            return it.say({json.dumps(verdict().arguments)!r})
        if it.number == 1:
            test = re.search(r"test files in (\\S+)/,", it.prompt)[1] + "/more.sh"
            it.write(test, "true")
        elif it.number == 2:  # It is told that its command passes.
            assert "MILESTONE_VERDICT: " not in it.prompt.replace("Result of MILESTONE_VERDICT", "")
            it.write(test, "test -f more")
            return it.say(json.dumps(dict(function="shell_before", arguments=dict(command="ls; echo listed"))))
        else:
            assert "listed" in it.prompt and "out.txt" not in it.prompt
        point = dict(description="more is missing", met=False, evidence="I looked.", run=f"sh {{test}}")
        it.say(json.dumps(dict(function="MILESTONE_VERDICT", arguments=dict(verdicts=[point]))))
        """,
        "import re",
    )
    result = run(agent(FIXES, named="worker"), models={"task_evaluation": f"agent:{verifier}"})
    assert (result.status, result.tasks[0].result) == ("done", "Prompt 2, short."), result.message
    assert [(each.run.endswith("/more.sh"), each.status) for each in result.findings] == [(True, "fixed")]
