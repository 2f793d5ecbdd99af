"""Less direct ways to pass for verified, or to fail work that is right."""

import json

import pytest

import branchwork
from branchwork.cli import main
from branchwork.errors import ProviderError
from branchwork.testing import ScriptedModel, call
from tests.checks.replies import ONE, PASS, PYTEST, check, doing, of_the_goal, shell, verdict
from tests.scripts import by_task, file, script, split, steps, submit, subtask, turn, write


@pytest.mark.parametrize(
    ("command", "proves"), [("true", False), ("test -f b || true", False), ("test ! -e old", True)]
)
def test_an_evaluators_command_that_cannot_fail_is_labelled_so(run, put, command, proves):
    put("old")
    result, _ = run(execute=doing(shell("rm old")), judge=of_the_goal(verdict(run=command)))

    assert (result.status, result.proof[0].run) == ("done", command)
    assert result.requirements[0].outcome == ("checked" if proves else "unproven")


def test_a_verdict_with_a_blank_description_takes_the_milestones(run):
    result, _ = run(execute=doing(write("a")), judge=of_the_goal(verdict(description=" ", run="test -f a")))
    assert result.proof[0].description == "Do the work"


def test_a_dropped_subtask_is_put_to_the_evaluator_and_its_checks_can_go_stale(run):
    instead = call("SUBTASK_ADD", target_subtask_id="1", subtasks=[subtask("Easy")])
    result, seen = run(
        settings={"max_repairs": 1, "max_attempts": 1},
        plan=split(subtask("Hard", file("a"), {"description": "it is fast", "run": "false"})),
        execute=by_task(Hard=doing(write("a")), Easy=doing(shell("rm a"))),
        refine=steps(instead, call("SUBTASK_DELETE", target_subtask_id="1"), call("REFINE_SUBMIT")),
    )
    assert "was then dropped: it is fast" in seen("judge")[-1].text
    assert [each.outcome for each in result.tasks[0].milestones] == ["stale", "failed"]


def test_test_configuration_counts_in_any_folder(run, suite):
    work = doing(write("tests/tox.ini", "[pytest]\naddopts = --collect-only"))
    result, _ = run(settings={"checks": [f"{PYTEST} tests"], "protect_existing": ["tests"]}, execute=work)
    assert result.status == "failed" and "test configuration (tests/tox.ini)" in result.message


def test_the_user_is_told_that_a_held_out_check_passes_only_with_new_configuration(run, suite):
    result, _ = run(settings={"holdout": [f"{PYTEST} tests"]}, execute=doing(write("conftest.py", PASS)))

    assert result.status == "failed" and "the run added conftest.py (test configuration)" in result.warnings
    assert "only with the run's changes to the test configuration" in result.holdout[0].output


def test_a_held_out_file_is_in_no_diff(run, put):
    put("exam/grade.sh", "echo SECRET")

    def work(seen):
        put("exam/grade.sh", "echo SECRET, as the user has just corrected it")
        return submit() if turn(seen) else write("a")

    result, seen = run(settings={"holdout": ["sh exam/grade.sh"]}, execute=work)

    assert result.status == "done" and not any("SECRET" in each.text for each in (*seen("judge"), *seen("answer")))


def test_a_held_out_file_does_not_come_out_by_moving_its_folder(run, put):
    put("exam/grade.sh", "echo SECRET")
    work = doing(shell("mv exam moved"), call("read_file", path="moved/grade.sh"))
    _, seen = run(settings={"holdout": ["sh exam/grade.sh"]}, execute=work)
    assert not any("SECRET" in each.text for each in (*seen("execute"), *seen("judge")))


def test_a_follow_up_can_edit_the_program_that_a_held_out_check_runs(workspace, put):
    put("exam/grade.sh", "echo SECRET")
    first = ScriptedModel(script(plan=ONE, execute=doing(write("tool.sh", "echo one"))))
    branchwork.run("Write the tool", holdout=["sh tool.sh && sh exam/grade.sh"], model=first, workspace=workspace)

    work = doing(call("read_file", path="exam/grade.sh"), shell("echo echo two >> tool.sh"))
    second = ScriptedModel(script(plan=ONE, execute=work))
    branchwork.run("Say two too", after="last", model=second, workspace=workspace)

    assert "two" in (workspace / "tool.sh").read_text() and not any("SECRET" in each.text for each in second.requests)


def test_verify_refuses_the_saved_proof_of_a_run_that_failed(workspace, tmp_path, capsys):
    saved = tmp_path / "proof.json"
    saved.write_text(json.dumps({"status": "failed", "proof": [{"description": "a part", "run": "true"}]}))
    assert main(["verify", "--from", str(saved), "-C", str(workspace)]) == 2
    assert "is not done" in capsys.readouterr().err


def test_failures_that_were_overcome_do_not_count_as_getting_nowhere(run):
    def refine(seen):
        failed = seen.text.split(" failed. Its goal")[0].rpartition("Subtask ")[2]
        if turn(seen):
            return call("REFINE_SUBMIT")
        if failed == "1":
            return split(*(subtask(name, check(f"test -f {name}")) for name in "abc"))
        return call("SUBTASK_MODIFY", target_subtask_id=failed, goal=f"Now touch {'abc'[int(failed[-1]) - 1]}")

    def work(seen):
        told = [name for name in "abc" if f"Now touch {name}" in seen.text]
        return shell(f"touch {' '.join(told)}") if told and not turn(seen) else submit()

    plan = split(subtask("All", check("test -f c")))
    result, _ = run(settings={"max_repairs": None, "max_attempts": 1}, plan=plan, execute=work, refine=refine)
    assert result.status == "done", result.message


@pytest.mark.parametrize(("written", "status"), [("41", "failed"), ("42, tidied", "done")])
def test_the_goal_is_checked_again_if_files_changed_during_a_pause(workspace, put, written, status):
    def outage(_):
        raise ProviderError("no answer")

    stages = {"plan": split(subtask("Work", file("a"))), "execute": doing(write("a", "42"))}
    model = ScriptedModel(script(**stages, judge=outage))
    paused = branchwork.run("Write a", checks=["grep 42 a"], model=model, workspace=workspace, max_repairs=0)
    assert (paused.status, paused.milestones[0].outcome) == ("paused", "checked")

    put("a", written)
    result = branchwork.resume(model=ScriptedModel(script(**stages)), workspace=workspace)

    assert result.status == status and written in (workspace / "a").read_text()
    assert result.milestones[0].outcome == ("checked" if status == "done" else "failed")


def test_a_lone_subtasks_stale_check_runs_again_with_its_next_attempt(run):
    def work(seen):
        return submit(answer="right" if "as I saw it" in seen.text else "wrong") if turn(seen) else write("a")

    result, _ = run(
        settings={"checks": ["grep -q right $BRANCHWORK_ANSWER_FILE || rm -f a"]},
        plan=split(subtask("Work", file("a"))),
        execute=work,
        judge=lambda seen: verdict("words:\nright" in seen.text),
    )
    assert (result.status, result.tasks[0].milestones[0].outcome) == ("done", "checked")


def test_no_command_of_a_proof_sees_what_another_wrote(run, workspace, tmp_path):
    points = [{"description": each, "run": each} for each in ("touch a", "test -f a")]
    said = [point | {"met": True, "evidence": "seen"} for point in points]
    result, _ = run(judge=of_the_goal(call("MILESTONE_VERDICT", verdicts=said)))
    assert (result.status, [each.met for each in result.requirements]) == ("failed", [True, False])

    saved = tmp_path / "proof.json"
    saved.write_text(json.dumps({"proof": points}))
    assert main(["verify", "--from", str(saved), "-C", str(workspace)]) == 1


def test_verify_says_how_to_get_a_proof_where_there_is_none(run, workspace, capsys):
    run()
    assert main(["verify", "-C", str(workspace)]) == 2 and "--check" in capsys.readouterr().err


@pytest.mark.parametrize(("most", "repairs"), [(None, 2), (3, 3 + 3)])  # The subtask's, then the goal's.
def test_a_number_of_repairs_that_was_set_holds_though_it_is_the_default(run, most, repairs):
    again = steps(call("SUBTASK_MODIFY", target_subtask_id="1", goal="Again"), call("REFINE_SUBMIT"))
    settings = {"max_repairs": most, "max_attempts": 1}
    result, _ = run(settings=settings, plan=split(subtask("Work", check("false"))), refine=again)
    assert result.tasks[0].attempts == 1 + repairs


def test_the_limit_of_a_command_is_not_that_of_the_users_check(run):
    assert run(settings={"checks": ["sleep 0.3"], "command_timeout": 0.05})[0].status == "done"


def test_the_executor_is_shown_a_short_file_that_the_goal_names(run, put):
    put("rules.txt", "Round each sum.\n" * 40 + "Refunds count as negative.")
    put("sales.csv", "a row\n" * 5_000)
    told = run("Sum sales.csv as rules.txt says")[1]("execute")[0].text
    assert "Refunds count as negative." in told and "a row" not in told
