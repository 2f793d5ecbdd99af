import io
import json
import re

import pytest

import branchwork
from branchwork import UsageError
from branchwork.cli import main
from branchwork.testing import ScriptedModel, ScriptedServer, call
from tests.scripts import script, split, stage, steps, submit, subtask, write

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
CHECK, PROOF = "grep -q one a.txt", "test -s a.txt"


def verdict(met=True, **more):
    return call("MILESTONE_VERDICT", verdicts=[{"met": met, "evidence": "as I saw it", **more}])


@pytest.fixture
def run(workspace):
    def run(goal, *calls, judge=None, **keywords):
        work = steps(*calls, submit(f"Result of {goal}", answer=f"Answer to {goal}"))
        model = ScriptedModel(script(plan=split(subtask("Work")), execute=work, judge=judge or verdict()))
        keywords = {"max_repairs": 0, "max_attempts": 1} | keywords
        result = branchwork.run(goal, model=model, workspace=workspace, **keywords)
        return result, lambda wanted: [seen.text for seen in model.requests if stage(seen) == wanted]

    return run


@pytest.fixture
def first(run):
    return run("Write one", write("a.txt", "one"), checks=[CHECK], judge=verdict(run=PROOF))[0]


def test_a_follow_up_knows_the_earlier_runs_and_keeps_their_proof(run, first):
    run("Now b", write("b.txt"), after="last")
    result, seen = run("Now c", write("c.txt"), after="last")

    for told in (seen("plan")[0], seen("execute")[0], seen("judge")[0]):
        assert all(part in told for part in ("Result of Write one", "Answer to Write one", "Goal: Now b", CHECK))
    assert (result.status, [each.run for each in result.proof], result.warnings[1:]) == ("done", [CHECK, PROOF], ())


def test_an_earlier_check_is_shown_as_written_and_the_evaluator_hears_that_it_passes(run):
    command = f"# {'long ' * 100}\nif true; then\n  {PROOF}\nfi"
    run("Write one", write("a.txt", "one"), judge=verdict(run=command, description="It has text"))
    _, seen = run("Now b", write("b.txt"), after="last")
    assert command in seen("execute")[0]
    assert "It has text: passed" in seen("judge")[0].partition("Checked by code:")[2]


def test_earlier_checks_that_do_not_fit_are_named_and_can_be_recalled(run):
    command = f"# {'long ' * 1_000}\n{PROOF}"
    run("Write one", write("a.txt", "one"), judge=verdict(run=command, description="It has text"))
    briefed, recalled = run("Now b", call("recall", id="earlier-checks"), after="last")[1]("execute")
    assert "- It has text\nrecall id earlier-checks" in briefed and "long long" not in briefed and command in recalled


def test_a_follow_up_gets_no_variable_unasked_and_names_the_flag(run, workspace, monkeypatch, capsys):
    monkeypatch.setenv("DATABASE_URL", "sqlite://")
    run("Connect", checks=['test -n "$DATABASE_URL"'], pass_env=["DATABASE_URL", "LANG"])
    with ScriptedServer(script(plan=split(subtask("Work")))) as server:
        flags = ["-C", str(workspace), "--base-url", server.url, "--no-snapshots", "--pass-env", "LANG"]
        main(["run", "Go on", "--after", "last", *flags])
    said = " ".join(capsys.readouterr().err.split())
    assert "The earlier run had --pass-env DATABASE_URL, and" in said and "Drop this check of an earlier run?" in said


def test_an_earlier_check_that_breaks_is_put_to_the_evaluator(run, first):
    def judge(seen):
        return verdict("earlier run fails now" not in seen.text)

    result, _ = run("Now b", write("a.txt", "two"), after=first.run_id[:6], judge=judge)
    assert result.status == "failed"
    assert CHECK in run("Try again", after="last")[1]("judge")[0].partition("Look into these")[2]


def test_a_proof_that_the_goal_overrules_gives_a_warning_and_binds_no_later_run(run):
    run("Write one", write("a.txt", "one"), checks=[PROOF], judge=verdict(run=CHECK))
    result, _ = run("Make it two", write("a.txt", "two"), after="last")
    assert (result.status, [each.run for each in result.proof]) == ("done", [PROOF])
    assert any("earlier run does not pass now" in each and CHECK in each for each in result.warnings)
    assert CHECK not in run("Now c", after="last")[1]("judge")[0]


def test_with_no_evaluator_nothing_overrules_an_earlier_check(run, first):
    result, _ = run("Now b", write("a.txt", "two"), after="last", checks=["true"], verify=False)
    assert result.status == "failed" and CHECK in result.message


def test_an_earlier_held_out_check_stays_unseen_and_still_runs(run, workspace):
    (workspace / "exam.sh").write_text("grep -q one a.txt # the exam's text")
    assert run("Write one", write("a.txt", "one"), holdout=["sh exam.sh"])[0].status == "done"
    result, seen = run("Now b", call("search_files", pattern="grep"), write("a.txt", "two"), after="last")
    assert not any(re.search(r"\bexam\b", text) for each in ("plan", "execute", "judge") for text in seen(each))
    assert "sh exam.sh" in result.message and not result.proof


def test_a_long_document_is_cut_and_read_by_its_name_in_a_follow_up_too(run, tmp_path):
    (tmp_path / "brief.txt").write_text("{{ start }}" + "a" * 20_000 + "MIDDLE" + "z" * 20_000, encoding="utf-16")
    run("Read it", attach=tmp_path / "brief.txt")
    briefed, recalled = run("Again", call("recall", id="brief.txt", offset=20_000), after="last")[1]("execute")
    assert "{{ start }}" in briefed and "recall id brief.txt" in briefed
    assert "MIDDLE" not in briefed and "MIDDLE" in recalled


def test_an_attached_picture_reaches_planner_executor_and_evaluator(workspace, tmp_path):
    (tmp_path / "mock.png").write_bytes(PNG)
    replies = [split(subtask("Work")), submit(answer="Done."), verdict()]
    with ScriptedServer(replies) as server:
        result = branchwork.run("Copy", attach=[tmp_path / "mock.png"], workspace=workspace, base_url=server.url)
    assert result.status == "done"
    assert [json.dumps(seen.body).count("data:image/png") for seen in server.requests] == [1, 1, 1]


def test_the_user_hears_when_the_model_takes_no_pictures(run, tmp_path):
    (tmp_path / "mock.png").write_bytes(PNG)
    assert any("takes no pictures" in each for each in run("Copy", attach=[tmp_path / "mock.png"])[0].warnings)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"after": "last"}, "there is no run in"),
        ({"after": "nope"}, "there is no run 'nope'"),
        ({"after": ""}, "takes a run's id"),
        ({"attach": ["gone.pdf"]}, "gone.pdf: No such file"),
        ({"attach": ["blob.bin"]}, "binary file"),
        ({"attach": [f"{number}.png" for number in range(6)]}, "5 may be pictures"),
        ({"goal_file": "0.png"}, "not both"),
    ],
)
def test_bad_input_is_refused_before_the_run_starts(run, workspace, monkeypatch, keywords, message):
    monkeypatch.chdir(workspace)
    (workspace / "blob.bin").write_bytes(bytes(range(9)) * 50)
    for number in range(6):
        (workspace / f"{number}.png").write_bytes(PNG)
    with pytest.raises(UsageError, match=message):
        run("Go", **keywords)


@pytest.mark.parametrize("words", [["-"], ["--goal-file", "-"], ["--goal-file", "goal.md"]])
def test_the_goal_comes_from_a_file_or_standard_input(workspace, monkeypatch, capsys, words):
    saved = "Grüße\r\nthem all\r\n".encode("utf-8-sig")
    (workspace / "goal.md").write_bytes(saved)
    monkeypatch.chdir(workspace)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved)))
    with ScriptedServer(script(plan=split(subtask("Work")))) as server:
        assert main(["run", *words, "--base-url", server.url, "--json", "--no-snapshots"]) == 0
    assert json.loads(capsys.readouterr().out)["goal"] == "Grüße\nthem all"


def test_an_attachment_is_found_by_a_name_that_looks_the_same(run, tmp_path):
    (tmp_path / "Notes 1.02\u202fPM.txt").write_text("Use blue.")
    assert "Use blue." in run("Paint", attach=tmp_path / "Notes 1.02 PM.txt")[1]("execute")[0]


def test_a_python_agent_gets_nested_instructions_and_the_user_hears_that_it_sees_no_picture(run, put):
    class Painter(branchwork.BaseAgent):
        abilities = ("task_execution",)

        def work(self, task, context):
            return context.prompt

    put("Work/AGENTS.md", "No jQuery.")
    result, _ = run("Copy", agents=[Painter], attach=put("mock.png", PNG))
    assert "No jQuery." in result.tasks[0].result
    assert any("Painter takes no pictures" in each for each in result.warnings)


@pytest.mark.parametrize("between", [False, True])
def test_a_run_that_was_undone_is_not_called_done_and_leaves_no_checks(run, workspace, between):
    first, _ = run("Write one", write("a.txt", "one"), checks=[CHECK], judge=verdict(run=PROOF), snapshots=True)
    if between:
        run("Now c", write("c.txt"), after="last")
    assert main(["undo", first.run_id, "-C", str(workspace)]) == 0
    result, seen = run("Try another way", write("b.txt"), after="last")
    told = seen("plan")[0]
    assert "Goal: Write one\nOutcome: undone" in told and "Result of Write one" not in told and CHECK not in told
    assert "background: do not do it again" not in told
    assert (result.status, result.proof) == ("done", ())


def test_one_earlier_proof_cannot_spoil_the_next(run):
    proofs = ["grep -q one a.txt && rm a.txt", "test -s a.txt && rm a.txt"]
    points = [{"met": True, "evidence": "seen", "description": each, "run": each} for each in proofs]
    run("Write one", write("a.txt", "one"), judge=call("MILESTONE_VERDICT", verdicts=points))
    assert {each.run for each in run("Now b", write("b.txt"), after="last")[0].proof} == set(proofs)
