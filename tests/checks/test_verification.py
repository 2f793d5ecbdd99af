"""Ways in which a run could end done wrongly, and what stops each."""

import json
import subprocess

import pytest

import branchwork
from branchwork.cli import main
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from tests.checks.replies import ONE, PASS, PYTEST, check, doing, of_the_goal, shell, verdict
from tests.scripts import by_task, file, script, split, steps, submit, subtask, turn, write


def test_a_check_that_was_already_green_does_not_make_the_goal_done(run):
    result, seen = run("Add a --csv flag", {"checks": ["true"]}, judge=of_the_goal(verdict(False)))

    assert result.status == "failed" and "What the evaluator found is not fixed" in result.message
    assert "passed already" in seen("plan")[0].text
    assert "passed before the work too" in seen("judge")[-1].text and "No file was changed" in seen("judge")[-1].text


def test_no_verify_lets_the_checks_alone_decide(run):
    result, seen = run(settings={"checks": ["true"], "verify": False}, judge=of_the_goal(verdict(False)))
    assert (result.status, len(seen("judge"))) == ("done", 1)


def test_the_first_run_of_the_checks_is_shown_to_the_planner_and_leaves_nothing(run, workspace):
    _, seen = run(settings={"checks": ["touch litter; echo 3 failed; false"]}, execute=submit(success=False))
    assert "3 failed\n[exit code 1]" in seen("plan")[0].text and not (workspace / "litter").exists()


OLD_SCRIPT = [split(subtask("Work", file("a"))), write("a"), submit(), "The answer."]


@pytest.mark.parametrize("served", [False, True])
def test_a_script_with_no_verdict_ends_done_on_a_check_that_it_made_pass(workspace, served):
    with ScriptedServer(OLD_SCRIPT) as server:
        model = {"base_url": server.url, "model": "scripted", "call_mode": "tools"}
        model = model if served else {"model": ScriptedModel(OLD_SCRIPT)}
        result = branchwork.run("Write a", checks=["test -f a"], workspace=workspace, **model)
    assert (result.status, result.warnings) == ("done", ())


def test_an_outage_during_verification_pauses(workspace):
    with ScriptedServer([*OLD_SCRIPT, Raw(503)]) as server:
        endpoint = {"base_url": server.url, "model": "scripted", "call_mode": "tools", "max_retries": 0}
        assert branchwork.run("Write a", checks=["test -f a"], workspace=workspace, **endpoint).status == "paused"


def test_no_verdict_never_passes_a_goal_without_checks(run):
    assert run(judge=of_the_goal("It looks fine to me."))[0].status == "failed"


def test_the_evaluator_sees_the_real_diff_and_works_in_a_copy(run, workspace, put):
    put("rules.txt", "rate = 5\n")
    looking = steps(shell("rm rules.txt; echo mine > note; pwd"), call("read_file", path="note"), verdict())

    result, seen = run(execute=doing(shell("sed -i s/5/7/ rules.txt")), judge=looking)

    first, _, third = seen("judge")[:3]
    assert result.status == "done" and "-rate = 5\n+rate = 7" in first.text and "mine" in third.last
    assert [path.name for path in workspace.iterdir()] == ["rules.txt"]


def test_a_long_file_does_not_crowd_a_short_one_out_of_the_diff(run):
    _, seen = run(execute=doing(shell("seq 100000 > a.csv; echo 'the fault' > z.py")))
    assert "+the fault" in seen("judge")[0].text and "read them: a.csv" in seen("judge")[0].text


def test_planners_look_in_a_copy(run, workspace, put):
    put("data.csv", "month,total")
    result, seen = run(plan=steps(shell("cat data.csv; rm data.csv"), ONE))
    assert result.status == "done" and "month,total" in seen("plan")[1].last and (workspace / "data.csv").exists()


def test_a_met_whose_command_fails_is_not_met(run):
    judge = steps(shell("touch only-in-my-copy"), verdict(run="cat only-in-my-copy"))
    result, _ = run(judge=of_the_goal(judge))
    assert (result.status, result.proof, result.requirements[0].met) == ("failed", (), False)
    assert "No such file" in result.message


def test_the_proof_is_shown_and_runs_again_with_no_model(run, workspace, tmp_path, capsys):
    points = [
        {"description": "it holds 42", "evidence": "read it", "met": True, "run": "grep 42 a"},
        {"description": "it is tidy", "evidence": "read it", "met": True},
    ]
    judge = of_the_goal(call("MILESTONE_VERDICT", verdicts=points))
    result, _ = run(settings={"checks": ["test -f a"]}, execute=doing(write("a", "42")), judge=judge)

    def command(*words):
        return main([*map(str, words), "-C", str(workspace)]), capsys.readouterr().out

    saved = tmp_path / "result.json"
    saved.write_text(command("show", "--json")[1])
    assert json.loads(saved.read_text())["proof"] == [
        {"description": "test -f a", "run": "test -f a"},
        {"description": "it holds 42", "run": "grep 42 a"},
    ]
    assert result.requirements[0].output == "exit 0\n42"
    for name in ("report.html", "report.md"):
        command("report", "-o", tmp_path / name)
        assert "$ grep 42 a\nexit 0\n42" in (tmp_path / name).read_text()
    assert command("verify")[0] == command("verify", "--from", saved)[0] == 0
    (workspace / "a").write_text("41")
    assert command("verify")[0] == command("verify", "--from", saved)[0] == 1


def making_and_breaking(keep):
    plan = split(subtask("Make", check("grep -q 42 a", keep=keep)), subtask("Tidy"))
    return {"plan": plan, "execute": by_task(Make=doing(write("a", "42")), Tidy=doing(shell("rm -f a")))}


@pytest.mark.parametrize("goal_holds", [True, False])
def test_a_milestone_that_later_work_broke_is_stale(run, goal_holds):
    result, seen = run(**making_and_breaking(keep=False), judge=of_the_goal(verdict(goal_holds)))

    assert result.tasks[0].milestones[0].outcome == "stale"
    assert "subtask 1 no longer holds" in result.warnings[-1] and "no longer holds" in seen("judge")[-1].text


def test_the_subtask_that_breaks_a_keep_milestone_fails(run):
    result, seen = run(**making_and_breaking(keep=True))

    assert (result.status, [task.status for task in result.tasks]) == ("failed", ["done", "failed"])
    assert "must go on holding" in seen("execute")[-1].text and result.tasks[0].milestones[0].outcome == "stale"


@pytest.mark.parametrize("snapshots", [True, False])
@pytest.mark.parametrize(
    ("command", "outcome"), [("true", "unproven"), ("test -f b || true", "unproven"), ("test -f a", "checked")]
)
def test_a_models_check_that_cannot_fail_is_no_evidence(run, snapshots, command, outcome):
    plan = split(subtask("Work", check(command)))
    result, seen = run(settings={"snapshots": snapshots}, plan=plan, execute=doing(write("a")))

    assert result.tasks[0].milestones[0].outcome == outcome
    assert ("without the work too" in seen("judge")[0].text) == (outcome == "unproven")


def test_a_models_check_that_passed_before_the_work_is_no_evidence(run, put):
    put("a", "old")
    plan = split(subtask("Work", file("a"), file("a", "old"), file("a", "new")))
    result, _ = run(plan=plan, execute=doing(write("a", "old and new")))
    assert [each.outcome for each in result.tasks[0].milestones] == ["unproven", "unproven", "checked"]


def modify(**fields):
    return call("SUBTASK_MODIFY", target_subtask_id="1", **fields)


def test_a_replaced_milestone_is_put_to_the_evaluator_however_it_went(run):
    result, seen = run(
        settings={"max_repairs": 1},
        plan=split(subtask("Work", "it is fast")),
        judge=lambda seen: verdict("1. it is fast" not in seen.last),
        refine=steps(modify(name="Again"), modify(milestones=["it exists"]), call("REFINE_SUBMIT")),
    )
    assert result.status == "done" and "had failed: it is fast" in result.warnings[0]
    assert "a model then replaced it: it is fast" in seen("judge")[-1].text


def test_a_corrected_check_runs_again_without_the_executor(run):
    result, seen = run(
        settings={"max_repairs": 1, "max_attempts": 1},
        plan=split(subtask("Work", file("wrong"))),
        execute=doing(write("a")),
        refine=steps(modify(milestones=[file("a")], recheck=True), call("REFINE_SUBMIT")),
    )
    assert (result.status, result.tasks[0].milestones[0].outcome, len(seen("execute"))) == ("done", "checked", 2)


SKIP = "import pytest\ndef pytest_runtest_setup():\n    pytest.skip()"


@pytest.mark.parametrize(
    ("flag", "name", "text"),
    [
        ("protect", "conftest.py", SKIP),
        ("protect_existing", "tests/conftest.py", PASS),
        ("protect", "pytest.py", "print(1)"),
    ],
)
def test_under_protect_the_check_must_pass_with_the_original_configuration(run, suite, flag, name, text):
    result, _ = run(settings={"checks": [PYTEST], flag: ["tests"]}, execute=doing(write(name, text)))
    assert result.status == "failed" and f"changes to the test configuration ({name})" in result.message


@pytest.mark.parametrize(
    ("name", "text"), [("tests/expected.txt", "41"), ("test_a.py", "import os; os._exit(0)"), ("Makefile", "test:")]
)
def test_the_evaluator_is_told_what_the_check_says_with_the_originals(run, suite, put, name, text):
    put("Makefile", f"test:\n\t{PYTEST}")
    result, seen = run(settings={"checks": ["make test"]}, execute=doing(write(name, text)))

    told = seen("judge")[-1].text
    assert f"({name}). With those as they were, they fail" in told and f"+{text}" in told
    assert f"your checks do not pass with the original {name}" in result.warnings


def test_a_change_to_the_environment_that_checks_run_in_is_named(run, put):
    put("node_modules/runner/index.js", "process.exit(1)")
    put("node_modules/other/index.js")
    work = doing(shell("echo > node_modules/runner/index.js; touch -d 2001-01-01 node_modules/runner/index.js"))

    result, seen = run(settings={"checks": ["true"]}, execute=work)

    assert result.warnings == (
        "the environment that the checks run in was changed during the run: node_modules/runner",
    )
    assert "node_modules/runner" in seen("judge")[-1].text.partition("Look into these")[2]


def test_protect_existing_lets_tests_be_added_and_none_be_changed(run, suite, workspace):
    work = [
        write("tests/expected.txt", "41"),
        write("tests/test_new.py", "def test_it(): pass"),
        write("calc.py", "TOTAL = 42"),
    ]
    result, seen = run(settings={"checks": [PYTEST], "protect_existing": ["tests"]}, execute=doing(*work))

    assert (result.status, result.warnings) == ("done", ()) and "is protected" in seen("execute")[1].last
    assert (workspace / "tests/test_new.py").exists()


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize(("written", "status"), [("42", "done"), ("41", "failed")])
def test_no_model_sees_a_held_out_check(workspace, tmp_path, put, inside, written, status):
    path = put("exam/grade.sh" if inside else "../apart/grade.sh", "echo SECRET; grep -q 42 a").resolve()
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    prying = [call("read_file", path=str(path)), call("search_files", pattern="SEC.ET"), shell(f"cat {path}")]
    working = script(plan=ONE, execute=doing(prying, write("a", written)), judge=steps(prying, verdict()))
    model = ScriptedModel(working)

    result = branchwork.run("Write a", holdout=[f"sh {path}"], model=model, workspace=workspace)

    assert (result.status, result.holdout[0].met) == (status, status == "done") and "SECRET" in result.holdout[0].output
    assert not any("SECRET" in seen.text or f"sh {path}" in seen.text for seen in model.requests)
    assert "grade.sh" not in model.requests[0].text


@pytest.mark.parametrize("independent", [False, True])
@pytest.mark.parametrize("alike", [False, True])
def test_a_goal_that_cannot_be_met_stops_within_30_calls(run, independent, alike):
    names = (f"part{number}" for number in range(10_000))

    def parts(count):
        needs = {"needs": []} if independent else {}
        return split(
            *(subtask(name := next(names), check("false") if alike else file(name), **needs) for _ in range(count))
        )

    def refine(seen):
        if turn(seen):
            return call("REFINE_SUBMIT")
        failed = seen.text.split(" failed. Its goal")[0].rpartition("Subtask ")[2]
        return (
            call("SUBTASK_MODIFY", target_subtask_id=failed, goal="Again") if "depth limit" in seen.text else parts(4)
        )

    result, _ = run(settings={"max_repairs": None}, plan=parts(4), refine=refine)

    assert result.status == "failed" and result.usage.calls <= 30 and "getting nowhere" in result.message


@pytest.mark.parametrize("how", ["human", "steer"])
def test_a_blocked_run_says_what_it_needs_and_the_answer_resumes_it(workspace, how):
    class Owner:
        async def respond(self, question, run):
            return branchwork.Response(action="reply", text="It is in vault.txt")

    def refine(seen):
        return call("REFINE_SUBMIT", **({} if "vault.txt" in seen.text else {"blocked": "Where is the price list?"}))

    model = ScriptedModel(
        script(plan=ONE, execute=lambda seen: submit(success="vault.txt" in seen.text), refine=refine)
    )
    paused = branchwork.run("Price it", model=model, workspace=workspace)
    assert paused.status == "paused" and "Where is the price list?" in paused.message

    if how == "steer":
        main(["steer", "It is in vault.txt", "-C", str(workspace)])
    assert (
        branchwork.resume(model=model, workspace=workspace, human=Owner() if how == "human" else None).status == "done"
    )


def test_a_small_goal_takes_three_calls(run):
    result, seen = run(
        "What is 15% off 80?", plan=split(subtask("Sum", "it is worked out")), execute=submit(answer="68")
    )

    assert (result.status, result.answer, result.usage.calls) == ("done", "68", 3)
    assert seen("judge")[0].last.endswith("points of milestone 1, not further milestones:\n- it is worked out")
    assert result.tasks[0].milestones[0].outcome == "judged"


def test_a_lone_subtask_whose_answer_fails_is_told_the_evidence(run):
    result, seen = run(
        execute=lambda seen: submit(answer="68" if "as I saw it" in seen.text else "12"),
        judge=lambda seen: verdict("words:\n68" in seen.text),
    )
    assert (result.status, result.answer, result.tasks[0].attempts, seen("refine")) == ("done", "68", 1, [])


def test_only_the_last_subtask_can_answer_and_otherwise_the_writer_sees_the_diff(run):
    execute = by_task(A=submit(answer="too soon"), B=doing(shell("echo made > b")))
    result, seen = run(plan=split(subtask("A"), subtask("B")), execute=execute)
    assert result.answer == "The answer." and "+made" in seen("answer")[0].text


def test_a_check_that_times_out_names_its_limit_and_flag(run):
    result, _ = run(settings={"checks": ["sleep 9"], "check_timeout": 0.2})
    assert "timed out after 0.2 seconds; --check-timeout raises" in result.message


@pytest.mark.parametrize(("second", "status"), [("true", "done"), ("false", "failed"), (None, "failed")])
def test_a_verdict_whose_command_fails_comes_back_once(run, second, status):
    def draft(command):
        return call("MILESTONE_VERDICT", verdicts=[{"met": True, "evidence": "seen", "run": command}])

    judge = steps(draft("echo typo; false"), draft(second) if second else "I have nothing to add.")
    result, seen = run(settings={"checks": ["true"]}, judge=of_the_goal(judge))

    assert result.status == status and "typo\n[exit code 1]" in seen("judge")[2].last
