"""Which agent does what, and what the user is told when its program is missing or old."""

import json
import os

import pytest

import branchwork
from branchwork.cli import main
from branchwork.testing import ScriptedServer
from tests.acp_agents.conftest import PLAN, WRITES
from tests.scripts import script

VERIFIES = """
    assert "MILESTONE_VERDICT: " in it.prompt
    seen = it.shell("cat out.txt; echo spoilt > out.txt; touch litter")
    it.say(json.dumps({"verdicts": [{"met": seen == "right", "evidence": f"The other agent read: {seen}"}]}))
"""
DOES_ALL = f"""
    if "SUBTASK_SPLIT: " in it.prompt:
        return it.say(json.dumps({PLAN.arguments!r}))
    if "MILESTONE_VERDICT: " in it.prompt:
        return it.say(json.dumps({{"verdicts": [{{"met": True, "evidence": "The same agent read it."}}]}}))
    {WRITES}; it.say("Written.")
"""


@pytest.mark.parametrize("sandbox", ["auto", "landlock", "none"])
def test_one_agent_works_and_another_verifies_in_a_copy(agent, workspace, sandbox):
    worker, judge = agent(DOES_ALL, named="claude-agent-acp"), agent(VERIFIES, named="codex-acp")
    models = {"task_evaluation": f"agent:{judge}"}
    result = branchwork.run("Write it", workspace=workspace, agent=worker, models=models, sandbox=sandbox)
    assert result.status == "done", result.message
    assert [each.evidence for each in result.requirements] == ["The other agent read: right"]
    assert (workspace / "out.txt").read_text() == "right" and not (workspace / "litter").exists()


def test_with_no_sandbox_the_verifier_is_kept_from_the_real_workspace(agent, run, workspace):
    judge = agent(f"""
        assert {str(workspace)!r} not in it.prompt and f"cat {{it.folder}}/out.txt" in it.prompt
        it.write({str(workspace / "out.txt")!r}, "spoilt")
        it.shell("cd {workspace} && touch litter")
        it.say(json.dumps({{"verdicts": [{{"met": True, "evidence": "I read it."}}]}}))
    """)
    worker = agent(f'{WRITES}; it.shell(f"cat {{it.folder}}/out.txt")', named="worker")
    result = run(agent=worker, models={"task_evaluation": f"agent:{judge}"}, sandbox="none")
    assert result.status == "done", result.message
    assert (workspace / "out.txt").read_text() == "right" and not (workspace / "litter").exists()


def test_an_agent_named_as_the_model_does_the_work_in_the_real_workspace(agent, workspace, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "the-secret-token-of-the-agent")
    command = agent(f'{DOES_ALL.rstrip()}; it.say(os.environ["ANTHROPIC_AUTH_TOKEN"])')
    result = branchwork.run("Write it", workspace=workspace, model=f"agent:{command}")
    assert (result.status, result.tasks[0].result) == ("done", "Written.[API key]")


def test_an_agent_can_be_named_for_the_work_beside_an_endpoint(agent, workspace):
    with ScriptedServer(script(plan=PLAN)) as server:
        models = {"task_execution": f"agent:{agent(WRITES)}"}
        assert branchwork.run("Write it", workspace=workspace, base_url=server.url, models=models).status == "done"


def test_a_workspace_cannot_name_an_agent_as_a_model_without_trust(agent, run, put, workspace):
    named = f"agent:{agent(WRITES)}"
    put("branchwork.yaml", json.dumps({"model": named, "models": {"task_execution": named}}))
    assert run(max_attempts=1).status == "failed" and not (workspace / "out.txt").exists()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (lambda command: {"models": {"task_evaluation": "agent:"}}, "one of claude, codex, gemini, opencode"),
        (lambda command: {"models": {"task_evaluation": f"agent:{command} --api-key k"}}, "into the environment"),
        (lambda command: {"models": {"task_evaluation": f"agent:{command}"}, "max_cost": 1}, "use --max-tokens"),
        (lambda command: {"stronger_model": f"agent:{command}"}, "stronger_model cannot be an agent"),
        (lambda command: {"fallback_model": f"agent:{command}"}, "fallback_model cannot be an agent"),
    ],
)
def test_an_agent_that_cannot_be_used_so_is_refused_before_the_run(agent, workspace, keywords, message):
    worker = agent(DOES_ALL, named="claude-agent-acp")
    with pytest.raises(branchwork.UsageError, match=message):
        branchwork.run("Write it", workspace=workspace, agent=worker, **keywords(agent(VERIFIES)))


@pytest.mark.parametrize(
    ("name", "program", "arguments"),
    [
        ("claude", "claude-agent-acp", ""),
        ("codex", "codex-acp", ""),
        ("gemini", "gemini", "--acp"),
        ("gemini -m pro", "gemini", "--acp -m pro"),
        ("opencode", "opencode", "acp"),
        ("opencode acp", "opencode", "acp"),
    ],
)
def test_a_well_known_name_stands_for_its_command(agent, run, home, monkeypatch, name, program, arguments):
    turn = agent(f'{WRITES}; it.say(" ".join(["with", *sys.argv[1:-1]]))', named=program).split()[-1]
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    assert run(agent=f"{name} {turn}").tasks[0].result == f"with {arguments}".strip()


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("claude", "@agentclientprotocol/claude-agent-acp"),
        ("codex-acp", "@agentclientprotocol/codex-acp"),
        ("gemini", "@google/gemini-cli"),
        ("opencode acp", "opencode-ai"),
    ],
)
def test_a_missing_program_comes_with_how_to_install_it(run, monkeypatch, name, package):
    monkeypatch.setattr("branchwork.acp_client.program.shutil.which", lambda program, **_: None)
    with pytest.raises(branchwork.UsageError, match=f"npm install -g {package}@latest`, on Node 22"):
        run(agent=name)


@pytest.mark.parametrize(
    ("top", "status", "advised"),
    [
        ("VERSION = '0.9.0'", "done", True),
        ("VERSION = '0.1000.0-beta.1'", "done", False),
        ("VERSION = '0.0.0'", "done", False),
        ("VERSION = '0.9.0'; ERRORS = {'session/set_mode': {'code': -32601, 'message': 'No'}}", "paused", True),
        ("sys.exit('SyntaxError: Unexpected token')", "paused", True),
    ],
)
def test_an_old_program_comes_with_how_to_update_it(agent, run, top, status, advised):
    result = run(agent=agent(WRITES, top, named="claude-agent-acp"))
    said = " ".join([result.message, *result.warnings])
    assert (result.status, "npm install -g @agentclientprotocol/claude-agent-acp" in said) == (status, advised)


def test_doctor_greets_each_agent_that_is_named(agent, workspace, capsys):
    worker, judge = agent("pass", named="claude-agent-acp"), agent("pass", "VERSION = '1.0'", named="codex-acp")
    assert main(["doctor", "-C", str(workspace), "--json", "--agent", worker, "--model", f"agent:{judge}"]) == 0
    said = capsys.readouterr().out
    assert "claude-agent-acp opened" in said and "codex-acp 1.0 opened" in said and "npm install" in said
