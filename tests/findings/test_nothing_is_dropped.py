"""All that an evaluator saw reaches the worker or the result, and no work ends done unseen."""

import asyncio
import subprocess

import pytest

import branchwork
from branchwork.cli import main
from branchwork.errors import Refused
from branchwork.report.findings import not_examined
from branchwork.testing import ScriptedModel, call
from tests.findings.hunting import fault, holds, in_turn, own_folder, played, verdict
from tests.findings.test_findings import NO_X, WORK, A, B, answer, small_goal
from tests.scripts import by_task, steps, submit, subtask, write

BIG = write("big.py", "".join(f"v{number} = {number}\n" for number in range(1_000)))


def test_faults_that_share_a_command_are_each_a_finding(workspace):
    judge = in_turn(verdict(NO_X, fault("nothing reads x", NO_X["run"]), NO_X), verdict())
    run = small_goal(workspace, steps(answer(), write("x"), answer()), judge)
    assert [each.description for each in run.result.findings] == ["x is missing", "nothing reads x"]


def test_an_objection_that_its_command_does_not_show_reaches_the_worker_beside_findings(workspace):
    judge = in_turn(*[verdict(NO_X, fault("it races", "true"))] * 2, verdict())
    run = small_goal(workspace, steps(answer(), write("x"), answer()), judge)
    assert "it races" in run.seen("execute")[1].last


def test_a_finding_that_is_repeated_with_a_passing_command_is_not_called_fixed(workspace):
    judge = in_turn(verdict(fault("it is rude")), verdict(fault("it is rude", "true", finding="F1")))
    run = small_goal(workspace, answer(), judge, max_repairs=0)
    assert (run.result.status, run.findings) == ("failed", [("F1", "0", "open")])


def test_what_is_added_to_an_earlier_concern_is_kept(workspace):
    judge = in_turn(verdict(concerns=["It is slow."]), verdict(concerns=["F1 is worse: it leaks too."]))
    run = small_goal(workspace, steps(answer(), write("x"), answer()), judge)
    assert [each.evidence for each in run.result.findings] == ["F1 is worse: it leaks too."]


def test_a_later_subtasks_evaluator_is_told_of_a_concern_and_can_correct_it(workspace):
    def judge(seen):
        if seen.task == "2" and "F1: It is slow on all input." in seen.text:
            return verdict(concerns=["F1: It is slow on long input."])
        return verdict(concerns=["It is slow on all input."] * (seen.task == "1"))

    run = played(workspace, A, B, execute=by_task(**WORK), judge=judge)
    assert [(each.task, each.description) for each in run.result.findings] == [("1", "It is slow on long input.")]


@pytest.mark.parametrize("rounds", [1, 2])
def test_an_answer_that_was_rewritten_for_a_concern_is_judged(workspace, rounds):
    def judge(seen):
        return verdict(fault("it is not 41")) if "It is 41." in seen.text else verdict(concerns=["It is terse."])

    run = small_goal(workspace, steps(answer("It is 42."), answer("It is 41.")), judge, rounds=rounds, max_repairs=0)
    assert (run.result.status, run.result.answer) != ("done", "It is 41.")


@pytest.mark.parametrize("rounds", [1, 2])
def test_a_slice_that_got_no_verdict_gets_one_in_the_next_round(workspace, rounds):
    def judge(seen):
        if "are fixed:" in seen.text:
            return verdict()
        if "Yours is: big.py, lines 501" in seen.text:
            raise Refused("400")
        return verdict(NO_X)

    plan = subtask("A", {"run": "test -f big.py"})
    execute = by_task(A=steps(BIG, submit(), write("x"), submit()), B=WORK["B"])
    run = played(workspace, plan, B, execute=execute, judge=judge, settings={"rounds": rounds})
    assert "big.py, lines 501 to 1000" in [str(part) for each in run.result.examined for part in each.parts]


def test_what_a_slice_left_out_stays_in_sight_when_the_next_round_is_about_another(workspace):
    def judge(seen):
        if "round 2" in seen.text:
            return verdict()
        second = "Yours is: big.py, lines 501" in seen.text
        return verdict(not_examined="The parser.") if second else verdict(NO_X, not_examined="The rest.")

    run = small_goal(workspace, steps(BIG, answer(), write("x"), answer()), judge)
    assert not_examined(run.result) == ["The parser."]


def test_the_goals_evaluator_gets_a_file_that_items_changed_after_it_was_examined(workspace):
    items = subtask("Item", {"run": "test -f a"}, for_each=["one"])

    def execute(seen):
        return (WORK["A"] if seen.task == "1" else steps(call("shell", command="echo more >> a"), submit()))(seen)

    run = played(workspace, A, items, execute=execute)
    assert [part.path for each in run.result.examined if each.task == "0" for part in each.parts] == ["a"]


def test_the_goals_evaluator_gets_a_file_that_a_fix_changed_after_the_last_round(workspace):
    fix = call("shell", command="echo the late fix >> a; touch x")
    execute = by_task(**WORK | {"A": steps(write("a"), submit(), fix, submit())})

    def judge(seen):
        return verdict(NO_X) if seen.task == "1" else verdict()

    run = played(workspace, A, B, execute=execute, judge=judge, settings={"rounds": 1})
    assert (run.result.status, [seen.task for seen in run.seen("judge")]) == ("done", ["1", "2", "0"])
    assert [part.path for each in run.result.examined if each.task == "0" for part in each.parts] == ["a", "x"]


def test_an_excused_items_finding_does_not_fail_verify(workspace):
    items = subtask("Item", "It is right", for_each=["one", "two"], may_fail=1)

    def judge(seen):
        return verdict(NO_X) if seen.task == "1.1" else verdict(holds("it is there", "test -f a"))

    run = played(workspace, items, execute=WORK["A"], judge=judge, settings={"max_repairs": 0})
    assert (run.result.status, main(["verify", "-C", str(workspace)])) == ("done", 0)


def in_its_folder(*commands, then):
    def judge(seen):
        folder = own_folder(seen)
        return steps(*(call("shell", command=f"cd {folder}; {each}") for each in commands), then(folder))(seen)

    return judge


@pytest.mark.parametrize("where", ["{}", ".branchwork-proof/*"])
def test_a_test_that_the_evaluator_deleted_is_no_part_of_its_proof(workspace, where):
    judge = in_its_folder(
        "echo false > a.sh; echo true > b.sh",
        "rm a.sh",
        then=lambda folder: verdict(holds("all pass", f"for t in {where.format(folder)}/*.sh; do sh $t || exit; done")),
    )
    run = small_goal(workspace, answer(), judge)
    assert (run.result.status, run.findings, list(run.result.proof_files.values())) == ("done", [], ["true\n"])


@pytest.mark.parametrize("making", [r"printf '\351' > data", "echo $API_TOKEN > data"])
def test_the_evaluator_is_told_of_a_file_that_cannot_be_kept(workspace, monkeypatch, making):
    monkeypatch.setenv("API_TOKEN", secret := "k9Xq2Lm7Zp4Rt8Vw3Bn6")
    judge = in_its_folder(making, then=lambda folder: verdict(fault("it differs", f"cmp {folder}/data a")))
    run = small_goal(workspace, answer(), judge, max_repairs=0, max_attempts=1, pass_env=["API_TOKEN"])
    assert "ran without these files" in run.seen("judge")[2].last and "/data" in run.seen("judge")[2].last
    assert secret not in run.result.model_dump_json() + "".join(seen.text for seen in run.requests)


@pytest.mark.parametrize("settings", [{}, {"parallel": 2}, {"best_of": 2}])
def test_on_a_branch_a_fix_is_in_its_subtasks_commit_and_the_evaluators_tests_are_in_none(workspace, settings):
    start = "git init -q; git config user.name A; git config user.email a@example.com; echo 1 > r; git add r"
    subprocess.run(f"{start}; git commit -qm Start", shell=True, cwd=workspace, check=True)
    finds = in_its_folder("echo 'test -f x' > t.sh", then=lambda folder: verdict(fault("no x", f"sh {folder}/t.sh")))

    def judge(seen):
        return finds(seen) if seen.task == "1" and "round 2" not in seen.text else verdict()

    fix = call("shell", command="touch x; sh .branchwork-proof/*/t.sh")
    stages = {"execute": by_task(A=steps(write("a"), submit(), fix, submit()), B=WORK["B"]), "judge": judge}
    stages["choose"] = call("ATTEMPT_CHOICE", reason="Alike.", attempt=1)
    run = played(workspace, A, B | {"needs": []}, settings={"branch": "work"} | settings, **stages)

    assert (run.result.status, run.findings) == ("done", [("F1", "1", "fixed")])
    show = ["git", "show", "--name-only", "--format=", run.result.tasks[0].commit]
    assert subprocess.check_output(show, cwd=workspace, text=True).split() == ["a", "x"]
    with pytest.raises(branchwork.UsageError, match="takes no branch"):
        branchwork.review(workspace=workspace, branch="other")


def test_spaces_in_what_an_evaluator_quotes_reach_the_worker_and_the_result(workspace):
    said = verdict(fault("it prints 'a  b'", NO_X["run"]), concerns=["it pads\n  to '3.0    kB'"])
    run = small_goal(workspace, steps(answer(), write("x"), answer()), in_turn(said, verdict()))
    assert [each.description for each in run.result.findings] == ["it prints 'a  b'", "it pads to '3.0    kB'"]
    assert "'3.0    kB'" in run.seen("execute")[1].last


LONG = "It is slow" + ", and slower" * 30 + ". It leaks."


@pytest.mark.parametrize(
    ("correction", "now"),
    [("F1: It leaks.", "It leaks."), ("F1: .env is read.", ".env is read."), (f"F1: {LONG[:199]}…", LONG)],
    ids=["a part of it", "a leading dot", "as it was shown"],
)
def test_a_correction_is_taken_as_it_is_written(workspace, correction, now):
    def judge(seen):
        return verdict(concerns={"1": [LONG], "2": [correction]}.get(seen.task, []))

    run = played(workspace, A, B, execute=by_task(**WORK), judge=judge)
    assert [each.description for each in run.result.findings] == [now]


def test_a_correction_keeps_the_evidence(workspace):
    def judge(seen):
        said = {"1": ["It is slow."], "2": ["F1 is worse: it leaks."], "3": ["F1: It is very slow."]}
        return verdict(concerns=said.get(seen.task, []))

    run = played(workspace, A, B, subtask("C"), execute=by_task(**WORK, C=steps(write("c"), submit())), judge=judge)
    assert [each.evidence for each in run.result.findings] == ["Before: It is slow.\nF1 is worse: it leaks."]


def test_any_number_of_concerns_can_stand(workspace):
    first = verdict(concerns=[f"Flaw {number}." for number in range(21)])
    again = verdict(concerns=["A new flaw.", *(f"F{number + 1}" for number in range(21))])
    run = small_goal(workspace, steps(answer(), write("x"), answer()), in_turn(first, again))
    assert [status for _, _, status in run.findings] == ["concern"] * 22


def test_the_id_of_a_fixed_finding_is_no_concerns_text(workspace):
    run = small_goal(workspace, steps(answer(), write("x"), answer()), in_turn(verdict(NO_X), verdict(concerns=["F1"])))
    assert [(each.description, each.status) for each in run.result.findings][1:] == [("x is missing", "concern")]


def test_a_concern_that_proves_a_fault_stays_one_though_it_is_also_repeated(workspace):
    proved = verdict({**NO_X, "finding": "F1"}, concerns=["F1"])
    judge = in_turn(verdict(concerns=["x may be missing."]), proved, verdict())
    run = small_goal(workspace, steps(answer(), write("y"), answer(), write("x"), answer()), judge)
    assert [(each.id, each.run, each.status) for each in run.result.findings] == [("F1", "test -f x", "fixed")]


def test_a_correction_outlasts_another_slices_repeat(workspace):
    def judge(seen):
        if seen.task != "2":
            return verdict(concerns=["It is slow."] * (seen.task == "1"))
        return verdict(concerns=["F1" if "Yours is: big.py, lines 501" in seen.text else "F1: It is slow at times."])

    run = played(workspace, A, subtask("B"), execute=by_task(A=WORK["A"], B=steps(BIG, submit())), judge=judge)
    assert [each.description for each in run.result.findings] == ["It is slow at times."]


def test_a_repeat_does_not_reopen_what_another_subtask_has_closed_meanwhile(workspace, monkeypatch):
    past = []

    async def in_order(model, request):
        """B's first slice reports between A's two rounds, and its second after them."""
        if request.ability == "task_evaluation" and (request.task == "2" or ("hunt_ended", "1") in past):
            is_last = "Yours is: big.py, lines 501" in str(request)
            awaited, times = (("examined", "2"), 1) if request.task != "2" else (("hunt_ended", "1"), 1 + is_last)
            async with asyncio.timeout(20):
                while past.count(awaited) < times:
                    await asyncio.sleep(0.01)
        return await complete(model, request)

    def judge(seen):
        if seen.task == "1":
            return verdict(concerns=["It is slow."] * (("hunt_ended", "1") not in past))
        return verdict(concerns=["F1"] * (seen.task == "2" and "Yours is: big.py, lines 1 " in seen.text))

    complete = ScriptedModel.complete
    monkeypatch.setattr(ScriptedModel, "complete", in_order)
    work = by_task(A=steps(write("a"), submit(), write("x"), submit()), B=steps(BIG, submit()))
    settings = {"parallel": 3, "on_event": lambda event: past.append((event.type, event.task))}
    run = played(
        workspace, subtask("A", needs=[]), subtask("B", needs=[]), execute=work, judge=judge, settings=settings
    )
    assert run.findings == [("F1", "1", "fixed")]
