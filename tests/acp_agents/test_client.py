import asyncio
import json
import os
import time
from functools import partial

import pytest

import branchwork
from branchwork.cli import main
from branchwork.config.sources import default_home
from branchwork.testing import ScriptedModel
from tests.acp_agents.conftest import PLAN, WRITES, Person
from tests.scripts import file, script, split, stage, subtask

BEATS = "while :; do echo >> beat; sleep 0.05; done"
LOGGED_OUT = "ERRORS = {'session/new': {'code': -32000, 'message': 'Authentication required'}}"


def has_ended(beat):
    """Whether the process that kept adding to this file is gone. Its id is of no use outside the sandbox."""
    size = beat.stat().st_size
    time.sleep(0.5)
    return beat.stat().st_size == size


def test_an_agents_notes_and_assumptions_reach_later_subtasks(agent, run):
    command = agent(r"""
        if "Use make." in it.prompt:
            return it.say("I was told." if "A2: Tabs." in it.prompt else "I was not.")
        it.say("A <notes>tag</notes> stays.\n<notes>Use make.</notes>\n")
        it.say("<assumptions>\n- Euros.\n2. Tabs.\n</assumptions>")
    """)
    result = run(plan=split(subtask("A"), subtask("B")), agent=command)
    assert [task.result for task in result.tasks] == ["A <notes>tag</notes> stays.", "I was told."]
    assert result.assumptions == ("Euros.", "Tabs.")


def test_a_failed_check_goes_back_to_the_agent_and_its_work_is_on_record(agent, run):
    command = agent("""
        it.say("Let me write it.")
        it.write("out.txt", "right" if "An earlier attempt failed" in it.prompt else "wrong")
        it.update("usage_update", used=1, size=2, cost={"amount": 0.25, "currency": "USD"})
        it.say("It is ")
        it.say("written.")
    """)
    events = []
    result = run(agent=command, on_event=events.append)
    (task,) = result.tasks
    assert (result.status, task.attempts, task.result) == ("done", 2, "It is written.")
    reports = [event.text for event in events if event.type == "progressed"]
    assert reports == ["Let me write it.", "Write: out.txt", "Write returned"] * 2
    usage = result.usage_by_ability["task_execution"]
    assert (usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens, usage.cost) == (2_000, 1_200, 200, 0.5)


def test_a_running_total_of_tokens_is_counted_once(agent, run):
    command = agent(f"""
        for total in (300, 5_000):
            it.update("usage_update", used=1, size=2, cumulativeUsage=dict(totalTokens=total, outputTokens=200))
        {WRITES}
    """)
    usage = run(agent=command).usage_by_ability["task_execution"]
    assert (usage.prompt_tokens, usage.completion_tokens, usage.estimated) == (4_800, 200, False)


def test_its_parallel_work_is_merged_and_can_be_undone(agent, run, workspace, put):
    put("node_modules/left/index.js", "shared")
    command = agent("""
        name = it.prompt.partition("Your subtask (")[2].partition(")")[0].split()[1]
        it.write(name, Path("node_modules/left/index.js").read_text())
    """)
    plan = split(*(subtask(name, file(name, "shared"), needs=[]) for name in "ab"))
    result = run(plan, agent=command, parallel=2)
    assert (result.status, result.files.created) == ("done", ("a", "b"))
    assert main(["undo", "-C", str(workspace)]) == 0
    assert [path.name for path in workspace.iterdir()] == ["node_modules"]
    assert (workspace / "node_modules/left/index.js").read_text() == "shared"


def test_it_may_not_write_what_is_protected_or_outside(agent, run, put, tmp_path):
    kept = put("kept.txt", "kept")
    command = agent(f"""
        assert "These must not change: kept.txt" in it.prompt
        it.write("kept.txt", "changed"), it.write("../outside.txt", "changed"), {WRITES}
    """)
    assert run(agent=command, protect=["kept.txt"]).status == "done"
    assert kept.read_text() == "kept" and not (tmp_path / "outside.txt").exists()


def test_with_no_sandbox_a_protected_file_that_it_changes_unasked_fails_the_run(agent, run, put):
    put("kept.txt", "kept")
    result = run(agent=agent(f'Path("kept.txt").write_text("changed"); {WRITES}'), protect=["kept.txt"], sandbox="none")
    assert result.status == "failed" and "kept.txt" in result.message


@pytest.mark.parametrize(("action", "status"), [("accept", "done"), ("reject", "failed")])
def test_with_approve_a_person_answers_its_requests(agent, run, workspace, action, status):
    person = Person(action)
    assert run(agent=agent(WRITES), approve=True, human=person, max_attempts=1).status == status
    assert set(person.asked[1:]) == {"Write: out.txt"}
    assert (workspace / "out.txt").exists() == (action == "accept")


def test_a_request_that_nobody_answers_pauses_the_run_and_costs_no_attempt(agent, run, workspace):
    class Leaves:
        async def respond(self, question, run):
            return branchwork.Response(action="accept") if ".work" in question.text else None

    paused = run(agent=agent(WRITES), approve=True, human=Leaves(), max_attempts=1)
    assert paused.status == "paused" and not (workspace / "out.txt").exists()
    resumed = branchwork.resume(paused.run_id, model=ScriptedModel(script()), human=Person("accept"))
    assert (resumed.status, resumed.questions) == ("done", ())


@pytest.mark.parametrize(
    ("turn", "evidence"),
    [
        (
            'print("out of memory", file=sys.stderr, flush=True); os._exit(3)',
            "stderr ends: out of memory (exit status 3)",
        ),
        ('return "max_tokens"', "stopped early (max_tokens)"),
    ],
)
def test_a_turn_that_goes_wrong_fails_the_attempt(agent, run, turn, evidence):
    result = run(agent=agent(turn), max_attempts=1)
    assert result.status == "failed" and evidence in result.tasks[0].failure


def test_an_agent_that_hangs_is_stopped(agent, run, workspace):
    command = agent(f"os.system({BEATS!r})")
    result = run(agent=command, max_attempts=1, request_timeout=1)
    assert "was silent for 1 s" in result.tasks[0].failure
    assert has_ended(workspace / "beat")


@pytest.mark.parametrize(
    ("top", "message"),
    [
        (LOGGED_OUT, "needs a login"),
        ('sys.exit("unknown option")', "did not start; check that its command starts it as an ACP agent"),
        ("ERRORS = {'session/prompt': {'code': -32603, 'message': 'No quota'}}", "reported an error: No quota"),
    ],
)
def test_an_agent_that_cannot_serve_pauses_the_run_until_it_can(agent, run, top, message):
    paused = run(agent=agent("pass", top), max_attempts=1)
    assert paused.status == "paused" and message in paused.message
    agent(WRITES)
    assert branchwork.resume(paused.run_id, model=ScriptedModel(script())).status == "done"


def test_the_time_budget_stops_an_agent_that_goes_round_in_circles(agent, run):
    result = run(agent=agent(f"while True: {WRITES}; time.sleep(0.2)"), max_time=4)
    assert result.status == "paused" and "--max-time" in result.message


def test_cancelling_ends_the_agent_and_its_children(agent, workspace, tmp_path):
    command = agent(f"""
        subprocess.Popen({BEATS!r}, shell=True, start_new_session=True)
        it.write("beat", "")
        time.sleep(600)
    """)

    async def cancelled():
        written = asyncio.Event()

        def watch(event):
            if getattr(event, "text", "") == "Write returned":
                written.set()

        model = ScriptedModel(script(plan=PLAN))
        work = asyncio.create_task(
            branchwork.arun("Write it", model=model, workspace=workspace, agent=command, on_event=watch)
        )
        await asyncio.wait_for(written.wait(), 60)
        work.cancel()
        await asyncio.wait([work])

    asyncio.run(cancelled())
    assert has_ended(workspace / "beat")


def test_a_yaml_agent_with_a_command_takes_the_subtasks_of_its_ability(agent, run, tmp_path):
    command = agent(f'assert it.prompt.startswith("Mind Write."); {WRITES}')
    path = tmp_path / "coder.yaml"
    path.write_text(json.dumps({"ability": "code", "command": command, "prompt": "Mind {{ name }}."}))
    assert run(split(subtask("Write", file("out.txt"), ability="code")), plugins=[path]).status == "done"


@pytest.mark.parametrize(("command", "message"), [("no-such-agent acp", "is not found"), ("a 'b", "cannot be read")])
def test_a_bad_command_is_refused_before_the_run(run, command, message):
    with pytest.raises(branchwork.UsageError, match=message):
        run(agent=command)


def test_a_workspace_cannot_name_an_agent_without_trust(agent, run, put, workspace):
    put("branchwork.yaml", json.dumps({"agent": agent(WRITES)}))
    assert run(max_attempts=1).status == "failed" and not (workspace / "out.txt").exists()


def test_the_evaluator_is_shown_its_calls(agent, workspace):
    model = ScriptedModel(script(plan=split(subtask("Write"))))
    branchwork.run("Write it", model=model, workspace=workspace, agent=agent(WRITES))
    assert "Write: out.txt" in next(seen.text for seen in model.requests if stage(seen) == "judge")


def test_with_no_endpoint_it_plans_repairs_and_verifies_in_copies(agent, workspace, put):
    put("node_modules/left/index.js", "shared")
    command = agent("""
        def calls(*pairs):
            return it.say(json.dumps([{"function": name, "arguments": given} for name, given in pairs]))

        if "Your subtask (" in it.prompt:
            return it.write("out.txt", "right")
        assert Path("node_modules/left/index.js").read_text() == "shared" and "read_file: " not in it.prompt
        it.write("litter.txt", "")
        if "REFINE_SUBMIT: " in it.prompt:
            milestone = {"description": "written", "run": f"grep right {it.folder}/out.txt"}
            change = {"target_subtask_id": "1", "milestones": [milestone], "recheck": True}
            calls(("SUBTASK_MODIFY", change), ("REFINE_SUBMIT", {}))
        elif "SUBTASK_SPLIT: " in it.prompt or it.number > 1:
            task = {"name": "Write", "goal": "Write it", "milestones": [{"description": "written", "file": "typo"}]}
            calls(("SUBTASK_SPLIT", {"subtasks": "none" if "SUBTASK_SPLIT: " in it.prompt else [task]}))
        elif "MILESTONE_VERDICT: " in it.prompt:
            verdict = {"met": True, "evidence": "I read it", "run": "cat out.txt"}
            it.say(f"Here it is:\\n```json\\n{json.dumps({'verdicts': [verdict]})}\\n```")
        else:
            it.say("In words.")
    """)
    result = branchwork.run("Write it", workspace=workspace, agent=command, max_attempts=1)
    assert (result.status, result.answer) == ("done", "In words."), result.message
    assert result.usage_by_ability["plan_generation"].calls == 2
    assert [(each.run, each.output) for each in result.requirements] == [("cat out.txt", "exit 0\nright")]
    assert result.files.created == ("out.txt",)
    assert (workspace / "node_modules/left/index.js").read_text() == "shared"


def test_doctor_finds_agents_and_greets_the_one_that_is_set(agent, workspace, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("BRANCHWORK_CACHE", str(tmp_path / "no-models"))
    (tmp_path / "opencode").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def findings(*flags):
        main(["doctor", "-C", str(workspace), "--json", *flags])
        return "".join(capsys.readouterr())

    assert "--agent opencode" in findings()
    assert "Run `scripted login`" in findings("--agent", agent("pass", LOGGED_OUT))
    said = findings("--agent", agent("pass"))
    assert "opened a conversation" in said and "also plans and verifies" in said


def test_it_can_reach_whole_results_and_attachments(agent, run, tmp_path):
    (tmp_path / "mock.png").write_bytes(b"\x89PNG\r\n\x1a\nthe picture")
    (tmp_path / "brief.txt").write_text("a" * 40_000 + "MIDDLE" + "z" * 40_000)
    command = agent("""
        if "Your subtask (2 " not in it.prompt:
            return it.say("a" * 40_000 + "MIDDLE" + "z" * 40_000)
        files = {Path(line[2:]).name: Path(line[2:]) for line in it.prompt.splitlines() if line.startswith("- /")}
        assert "MIDDLE" not in it.prompt and files["mock.png"].read_bytes().endswith(b"the picture")
        assert "MIDDLE" in files["brief.txt.txt"].read_text() and "MIDDLE" in files["results.txt"].read_text()
        assert "MIDDLE" in json.loads(Path(os.environ["BRANCHWORK_RESULTS_FILE"]).read_text())["First"]
        it.write("out.txt", "right")
    """)
    plan = split(subtask("First"), subtask("Write", file("out.txt", "right")))
    result = run(plan, agent=command, attach=[tmp_path / "mock.png", tmp_path / "brief.txt"])
    assert result.status == "done" and not any("pictures" in each for each in result.warnings)


def test_its_own_key_stays_out_of_the_journal(agent, run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "the-secret-token-of-the-agent")
    result = run(agent=agent(f'{WRITES}; it.say(os.environ["ANTHROPIC_AUTH_TOKEN"])'))
    assert result.tasks[0].result == "[API key]"


@pytest.mark.parametrize("form", ["--api-key {}", "--token={}", "MY_SECRET={}", "--header 'Authorization: Bearer {}'"])
def test_a_key_in_its_command_is_not_stored_and_is_asked_for_on_resume(agent, run, workspace, monkeypatch, form):
    key = "the-secret-of-the-agent"
    command = f"{agent(f'{WRITES}; it.say(sys.argv[-1])')} {form.format(key)}"
    assert run(agent=command, review=True).status == "paused"

    again = partial(branchwork.resume, model=ScriptedModel(script()), workspace=workspace, review=False)
    with pytest.raises(branchwork.UsageError, match="give --agent again"):
        again()
    monkeypatch.setenv("BRANCHWORK_AGENT", command)
    assert "[API key]" in again().tasks[0].result
    assert not any(key.encode() in path.read_bytes() for path in default_home().rglob("*") if path.is_file())


def test_an_error_in_our_client_pauses_the_run_and_costs_the_agent_no_attempt(agent, run, workspace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("branchwork.acp_client.listener.Listener.last_message")
        paused = run(agent=agent(WRITES), max_attempts=1, max_repairs=0)

    assert paused.status == "paused" and "Branchwork itself met an error" in paused.message
    assert branchwork.resume(model=ScriptedModel(script()), workspace=workspace).status == "done"
