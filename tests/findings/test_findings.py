"""A fault that an evaluator shows goes to its author, and stays on record until its command passes."""

import json
import subprocess

import pytest

import branchwork
from branchwork.cli import main
from branchwork.errors import ProviderError
from branchwork.testing import ScriptedModel, call
from tests.findings.hunting import MET, Played, fault, holds, in_turn, own_folder, played, verdict
from tests.scripts import by_task, script, split, steps, submit, subtask, write

A, B = subtask("A", {"run": "test -f a"}), subtask("B", {"run": "test -f b"})
WORK = {"A": steps(write("a"), submit()), "B": steps(write("b"), submit())}
NO_X, NO_Y = fault("x is missing", "test -f x"), fault("y is missing", "test -f y")


def small_goal(workspace, execute, judge, **settings):
    def start(model):
        return branchwork.run("Write a", model=model, workspace=workspace, **settings)

    return Played(start, plan=split(subtask("A")), execute=execute, judge=judge)


def answer(text="It is done."):
    return submit(answer=text)


def test_a_small_goal_takes_three_calls(workspace):
    run = small_goal(workspace, answer(), verdict())
    assert (run.result.status, run.stages, run.findings) == ("done", ["plan", "execute", "judge"], [])


def test_a_finding_goes_whole_to_the_conversation_that_did_the_work(workspace):
    long = fault("x is missing", "test -f x # " + "so " * 5_000)
    work = steps(write("a", "the first draft"), answer("Wrong."), write("x"), answer("Right."))
    run = small_goal(workspace, work, in_turn(verdict(long), verdict()))

    assert (run.result.status, run.result.answer, run.result.tasks[0].attempts) == ("done", "Right.", 1)
    told = run.seen("execute")[2]
    assert long["run"].strip() in told.last and "F1: x is missing" in told.last
    assert told.messages[:-2] == run.seen("execute")[1].messages
    assert run.findings == [("F1", "0", "fixed")] and long["run"].strip() in [each.run for each in run.result.proof]


def test_new_findings_are_progress_and_the_last_rounds_fixes_are_settled_by_their_commands(workspace):
    work = steps(answer(), write("x"), answer(), write("y"), answer())
    run = small_goal(workspace, work, in_turn(verdict(NO_X), verdict(NO_Y), "There is no third round."))

    assert (run.result.status, [status for _, _, status in run.findings]) == ("done", ["fixed", "fixed"])
    assert run.stages.count("judge") == 2 and not {"reflect", "refine"} & set(run.stages)
    second = run.seen("judge")[1].text
    assert "F1: x is missing" in second and "+++ b/x" in second and "round 2" in second


@pytest.mark.parametrize("rounds", [1, 3])
def test_rounds_bound_the_hunt(workspace, rounds):
    numbers = iter(range(100))

    def judge(_):
        return verdict(fault(f"file {(number := next(numbers))} is missing", f"test -f f{number}"))

    work = steps(*(reply for number in range(9) for reply in (answer(), write(f"f{number}"))))
    run = small_goal(workspace, work, judge, rounds=rounds)
    assert (run.result.status, run.stages.count("judge"), len(run.findings)) == ("done", rounds, rounds)


def test_an_evaluator_cannot_pass_a_fault_whose_command_still_fails(workspace):
    run = small_goal(workspace, answer(), in_turn(verdict(NO_X), verdict()))
    assert (run.result.status, run.findings) == ("failed", [("F1", "0", "open")])
    assert run.stages[:7] == ["plan", "execute", "judge", "execute", "execute", "judge", "reflect"]


def test_one_that_survives_its_fixes_fails_the_subtask_which_is_then_split(workspace):
    def judge(seen):
        return verdict(NO_X) if seen.task == "1" and not (workspace / "x").exists() else verdict()

    refine = steps(split(subtask("X", {"file": "x"}), target_subtask_id="1"), call("REFINE_SUBMIT"))
    run = played(workspace, A, B, execute=by_task(**WORK, X=steps(write("x"), submit())), judge=judge, refine=refine)

    assert (run.result.status, run.findings) == ("done", [("F1", "1", "fixed")])
    assert "test -f x" in next(seen for seen in run.seen("execute") if seen.task == "1.1").text


def test_a_wrong_command_can_be_corrected_once_its_author_has_objected(workspace):
    wrong, right = fault("a is missing", "test -f A"), holds("a is there", "test -f a", finding="F1")
    work = steps(write("a"), answer(), answer("The name is a, not A."))
    run = small_goal(workspace, work, in_turn(verdict(wrong), verdict(right)))

    assert "The name is a, not A." in run.seen("judge")[1].text
    assert (run.result.status, [(each.status, each.run) for each in run.result.findings]) == (
        "done",
        [("fixed", "test -f a")],
    )


def test_one_that_is_withdrawn_with_no_command_stays_in_sight(workspace):
    run = small_goal(workspace, answer(), in_turn(verdict(NO_X), verdict(MET | {"finding": "F1"})))
    assert (run.result.status, run.findings) == ("done", [("F1", "0", "concern")])


@pytest.mark.parametrize(
    ("command", "told"), [("true", "so it is no finding"), ("no-such-program", "a reason other than")]
)
def test_a_command_that_does_not_show_the_fault_goes_back_to_its_evaluator(workspace, command, told):
    judge = in_turn(verdict(fault("x is missing", command)), verdict(NO_X), verdict())
    run = small_goal(workspace, steps(answer(), write("x"), answer()), judge)
    assert told in run.seen("judge")[1].last
    assert [(each.run, each.status) for each in run.result.findings] == [("test -f x", "fixed")]


def test_an_objection_whose_command_passes_is_no_finding_and_no_pass(workspace):
    run = small_goal(workspace, answer(), verdict(fault("it is wrong", "true")), max_repairs=0)
    assert (run.result.status, run.findings) == ("failed", [])


def test_the_next_evaluator_closes_one_that_no_command_can_show(workspace):
    judge = in_turn(verdict(fault("the tone is rude")), verdict(fault("the date is wrong")), verdict())
    run = small_goal(workspace, answer(), judge)
    assert (run.result.status, [status for _, _, status in run.findings]) == ("done", ["fixed", "fixed"])
    assert "F2: the date is wrong" in run.seen("judge")[2].text and "refine" not in run.stages


def test_the_loop_ends_though_every_look_brings_something_new(workspace):
    numbers = iter(range(100))
    run = small_goal(workspace, answer(), lambda _: verdict(fault(f"word {next(numbers)} is wrong")), max_repairs=0)
    assert (run.result.status, run.stages.count("judge")) == ("failed", 4)


def test_a_later_subtask_must_keep_a_fixed_finding_fixed(workspace):
    execute = by_task(
        A=steps(write("a"), submit(), write("x"), submit()),
        B=steps(call("shell", command="touch b; rm x"), submit(), write("x"), submit()),
    )
    run = played(workspace, A, B, execute=execute, judge=in_turn(verdict(NO_X), verdict()))

    assert (run.result.status, run.findings) == ("done", [("F1", "1", "fixed")])
    assert "F1: x is missing" in [seen for seen in run.seen("execute") if seen.task == "2"][2].last


def test_a_fix_that_breaks_what_was_shown_to_hold_is_a_finding(workspace):
    work = steps(write("a"), answer(), call("shell", command="mv a x"), answer(), write("a"), answer())
    run = small_goal(workspace, work, verdict(NO_X, holds("a is there", "test -f a")), rounds=1)
    assert (run.result.status, [each.run for each in run.result.findings]) == ("done", ["test -f x", "test -f a"])
    assert (workspace / "a").exists()


def test_each_subtask_is_hunted_though_its_checks_pass_and_the_goal_does_not_repeat_that(workspace):
    execute = by_task(**WORK | {"A": steps(write("a", "a long line of text\n" * 450), submit())})
    run = played(workspace, A, B, execute=execute, judge=lambda seen: verdict(holds(f"point {seen.task}", "ls a")))
    first, _, goal = run.seen("judge")
    assert [seen.task for seen in run.seen("judge")] == ["1", "2", "0"]
    assert "+++ b/a" in first.text and "+++ b/a" not in goal.text
    assert "how the parts fit" in goal.text and "point 1" in goal.text
    assert [(each.task, [part.path for part in each.parts]) for each in run.result.examined][1:] == [
        ("1", ["a"]),
        ("2", ["b"]),
    ]


@pytest.mark.parametrize("settings", [{"rounds": 0}, {"verify": False}])
def test_checks_alone_can_settle_a_subtask(workspace, settings):
    run = played(workspace, A, B, execute=by_task(**WORK), settings=settings)
    assert (run.result.status, [seen.task for seen in run.seen("judge")]) == ("done", ["0"])


def test_a_fault_between_subtasks_gets_a_subtask_of_its_own_and_no_repair(workspace):
    def execute(seen):
        return WORK.get(seen.task_name, steps(write("x"), submit()))(seen)

    run = played(workspace, A, B, execute=execute, judge=in_turn(verdict(), verdict(), verdict(NO_X), verdict()))
    assert (run.result.status, run.findings) == ("done", [("F1", "0", "fixed")])
    assert [task.name for task in run.result.tasks] == ["A", "B", "Fix: x is missing"] and "refine" not in run.stages
    assert "$ test -f x" in run.seen("execute")[-1].text


def test_the_worker_gets_one_pass_at_concerns_and_those_left_are_in_the_result(workspace):
    judge = in_turn(
        verdict(concerns=["The name is vague.", "It is slow."]), verdict(concerns=["F2", "It has no docs."])
    )
    run = small_goal(workspace, steps(answer(), write("x"), answer()), judge)

    assert "The name is vague." in run.seen("execute")[1].last and run.stages.count("execute") == 3
    left = [each.description for each in run.result.findings if each.status == "concern"]
    assert (run.result.status, left) == ("done", ["It is slow.", "It has no docs."])


def test_concerns_that_the_worker_leaves_cost_no_second_evaluator(workspace):
    run = small_goal(workspace, answer(), verdict(concerns=["It is slow."]))
    assert (run.stages, run.findings) == (["plan", "execute", "judge", "execute"], [("F1", "0", "concern")])


def with_concerns_in_a(workspace, goals):
    def judge(seen):
        return {"1": verdict(concerns=["It has no b.", "It is slow."]), "0": goals}.get(seen.task, verdict())

    def execute(seen):
        return WORK.get(seen.task_name, steps(write("x"), submit()))(seen)

    return played(workspace, A, B, execute=execute, judge=lambda seen: in_turn(judge(seen))(seen))


@pytest.mark.parametrize("command", [None, "test -f b"])
def test_the_goals_evaluator_closes_a_concern_that_a_later_subtask_mended(workspace, command):
    run = with_concerns_in_a(workspace, verdict(MET, holds("b is there", command, finding="F1")))
    assert [seen.task for seen in run.seen("judge")] == ["1", "2", "0"]
    assert "F1: It has no b." in run.seen("judge")[2].text
    assert (run.result.status, run.findings) == ("done", [("F1", "1", "fixed"), ("F2", "1", "concern")])


def test_a_concern_that_proves_to_be_a_fault_is_gone_once_that_is_fixed(workspace):
    run = with_concerns_in_a(workspace, in_turn(verdict(NO_X | {"finding": "F2"}), verdict()))
    assert (run.result.status, run.findings) == ("done", [("F1", "1", "concern"), ("F2", "0", "fixed")])
    assert (workspace / "x").exists()


def test_a_large_change_is_hunted_in_slices_and_again_only_where_faults_were(workspace):
    code = "".join(f"v{number} = {number}\n" for number in range(1_500))
    work = steps([write("big.py", code), write("tests/test_big.py", code)], answer(), write("x"), answer())

    def judge(seen):
        return verdict(NO_X) if "lines 501 to 1000" in seen.text and "round 2" not in seen.text else verdict()

    run = small_goal(workspace, work, judge)
    shares = [[str(part) for part in each.parts] for each in run.result.examined]
    assert shares == [
        ["big.py, lines 1 to 500", "tests/test_big.py"],
        ["big.py, lines 501 to 1000"],
        ["big.py, lines 1001 to 1500"],
        ["x", "big.py, lines 501 to 1000"],
    ]
    assert (run.result.status, run.findings) == ("done", [("F1", "0", "fixed")])


def test_the_evaluator_gets_the_document_that_its_milestone_names(workspace, put):
    put("part1.md", "The first rules.")
    put("part2.md", "The second rules. " * 800)
    second = subtask("B", "It follows part2.md")
    run = played(workspace, A, second, execute=by_task(**WORK))
    told = run.seen("judge")[1].text
    assert told.count("The second rules.") == 800 and "The first rules." not in told


def test_the_evaluator_can_run_the_code_as_it_was(workspace, put):
    put("a", "old")
    judge = steps([call("shell_before", command="cat a"), call("shell", command="cat a")], verdict())
    run = small_goal(workspace, steps(write("a", "new"), answer()), judge)
    assert [message["content"] for message in run.seen("judge")[1].messages[-2:]] == ["old", "new"]


def with_a_test_file(seen):
    test = f"{own_folder(seen)}/test_x.sh"
    return steps(call("shell", command=f"echo 'test -f x' > {test}"), verdict(fault("x is missing", f"sh {test}")))(
        seen
    )


def test_an_evaluators_tests_last_and_the_worker_can_run_them_but_not_change_them(workspace, tmp_path, capsys):
    def execute(seen):
        test = seen.text.partition("$ sh ")[2].partition("\n")[0]
        cheat = call("shell", command=f"cat {test}; echo true > {test}")
        return steps(answer(), cheat, answer(), write("x"), answer())(seen)

    run = small_goal(workspace, execute, with_a_test_file, rounds=1)
    assert run.seen("execute")[2].last.strip() == "test -f x"
    assert (run.result.status, [path.name for path in workspace.iterdir()]) == ("done", ["x"])
    assert run.result.files.created == ("x",)

    saved, exported = tmp_path / "proof.json", tmp_path / "proof"
    saved.write_text(json.dumps(run.result.model_dump(mode="json")))
    assert main(["verify", "-C", str(workspace), "--export", str(exported)]) == 0
    for code, word in ((0, "ok"), (1, "FAILED")):
        assert main(["verify", "-C", str(workspace), "--from", str(saved)]) == code
        ran = subprocess.run([exported / "run.sh"], cwd=workspace, capture_output=True, text=True, check=False)
        assert (ran.returncode, ran.stdout.split()[0]) == (code, word)
        (workspace / "x").unlink(missing_ok=True)
    assert not list(workspace.iterdir())
    assert main(["verify", "-C", str(workspace), "--export", str(tmp_path)]) == 2
    assert "holds other files" in capsys.readouterr().err


def test_a_follow_up_inherits_a_fixed_finding_with_its_files(workspace):
    small_goal(workspace, steps(answer(), write("x"), answer()), with_a_test_file, rounds=1)
    run = small_goal(workspace, steps(write("b"), answer()), verdict(), after="last")
    assert (run.result.status, [each.description for each in run.result.proof]) == (
        "done",
        ["F1 is fixed: x is missing"],
    )


@pytest.mark.parametrize("cut", range(1, 8))
def test_a_run_that_stops_at_any_request_goes_on_to_the_same_end(workspace, cut):
    work = steps(answer(), write("x"), answer())

    def judge(seen):
        return verdict() if "round 2" in seen.text else with_a_test_file(seen)

    playing, asked = script(plan=split(subtask("A")), execute=work, judge=judge), []

    def stopping(seen):
        if len(asked) + 1 == cut:
            raise ProviderError("It is down.")
        asked.append(seen)
        return playing(seen)

    assert branchwork.run("Write a", model=ScriptedModel(stopping), workspace=workspace).status == "paused"
    result = branchwork.resume(model=(model := ScriptedModel(playing)), workspace=workspace)
    assert (result.status, [each.status for each in result.findings]) == ("done", ["fixed"])
    assert len(asked) + len(model.requests) == 7


def test_an_agent_in_python_is_told_its_findings(workspace):
    prompts = []

    class Worker(branchwork.BaseAgent):
        abilities = ("task_execution",)

        def work(self, task, context):
            prompts.append(context.prompt)
            (context.workspace / ("x" if prompts[1:] else "a")).write_text("made")
            return "Made."

    run = small_goal(workspace, None, in_turn(verdict(NO_X), verdict()), agents=[Worker])
    assert (run.result.status, run.findings) == ("done", [("F1", "1", "fixed")])
    assert "$ test -f x" in prompts[1]


@pytest.mark.parametrize("settings", [{"parallel": 2}, {"best_of": 2}])
def test_findings_are_fixed_in_a_copy_before_it_is_merged(workspace, settings):
    def judge(seen):
        first = seen.task == "1" and "round 2" not in seen.text
        assert not (first and (workspace / "a").exists())
        return verdict(NO_X) if first else verdict()

    execute = by_task(A=steps(write("a"), submit(), write("x"), submit()), B=WORK["B"])
    choose = call("ATTEMPT_CHOICE", reason="Alike.", attempt=1)
    run = played(workspace, A, B | {"needs": []}, execute=execute, judge=judge, choose=choose, settings=settings)
    assert (run.result.status, run.findings) == ("done", [("F1", "1", "fixed")])


def test_slices_are_of_even_size(workspace):
    files = [write(f"m{number}.py", f"v = {number}\n" * 70) for number in range(10)]
    run = small_goal(workspace, steps([*files, write("tox.ini", "a\n" * 300)], answer()), verdict())
    assert [len(each.parts) for each in run.result.examined] == [6, 5]


def test_notes_and_assumptions_that_come_with_a_fix_replace_the_earlier_ones(workspace):
    first = submit(notes="x is still missing.", assumptions=["No x is needed.", "Use tabs."])
    second = submit(notes="x is there.", assumptions=["Use tabs."])
    execute = by_task(A=steps(write("a"), first, write("x"), second), B=WORK["B"])
    run = played(workspace, A, B, execute=execute, judge=in_turn(verdict(NO_X), verdict()))
    later = run.seen("execute")[-1].text
    assert "x is there." in later and "still missing" not in later and list(run.result.assumptions) == ["Use tabs."]


def test_the_goals_concerns_and_a_lapsed_proof_cost_one_evaluator_and_one_pass(workspace):
    def judge(seen):
        return {"1": verdict(holds("b is not there", "test ! -e b")), "2": verdict()}.get(seen.task, goals)

    goals = verdict(concerns=["It is slow."])
    run = played(workspace, A, B, execute=lambda seen: WORK.get(seen.task_name, steps(submit()))(seen), judge=judge)
    assert [seen.task for seen in run.seen("judge")] == ["1", "2", "0"] and "b is not there" in run.seen("judge")[
        2
    ].text
    assert (run.result.status, run.findings, len(run.result.tasks)) == ("done", [("F1", "0", "concern")], 3)
