"""What follows each outcome of a subtask, and the ways in which a run must not come to be `done`."""

import pytest

from branchwork.errors import ProviderError
from branchwork.testing import call
from tests.scripts import file, script, split, stage, steps, submit, subtask, verdicts, write
from tests.workflow.playing import DONE, edit, making, plan_file, play, refinements, worker


def test_a_failed_milestone_sends_its_evidence_back_while_attempts_are_left(workspace):
    def execute(seen):
        return worker()(seen) if "Not met: a.txt is written" in seen.text else submit()

    run = play(workspace, script(plan=split(making("a")), execute=execute))
    assert run.statuses == {"0": "done", "1": "done"}
    assert run.order == ["a", "a"] and "refine" not in run.stages


@pytest.mark.parametrize(
    ("reply", "attempts", "evidence"), [(submit(), 2, "a.txt is written"), (submit("no data", False), 1, "no data")]
)
def test_used_up_attempts_or_giving_up_fail_the_subtask_and_call_plan_refine(workspace, reply, attempts, evidence):
    run = play(workspace, script(plan=split(making("a")), execute=reply))
    assert (run.tasks["1"].status, run.tasks["1"].attempts) == ("failed", attempts)
    assert evidence in run.seen("refine")[0].text


def test_a_false_claim_is_caught_and_the_subtasks_children_do_the_work(workspace):
    plan = split(subtask("big", file("b.txt")))
    refine = refinements([split(making("a"), making("b"))])
    run = play(workspace, script(plan=plan, execute=worker("big"), refine=refine), checks=["test -s b.txt"], http=True)
    assert run.statuses == {"0": "done", "1": "done", "1.1": "done", "1.2": "done"}
    assert run.order == ["big", "big", "a", "b"]
    assert run.tasks["1"].milestones[0].outcome == "checked"
    assert "wrote b" in run.tasks["1"].result and "finished" not in run.tasks["1"].result


def test_a_modified_subtask_is_tried_again(workspace):
    refine = refinements([edit("MODIFY", "1", name="b")])
    run = play(workspace, script(plan=split(subtask("a", file("b.txt"))), execute=worker(), refine=refine))
    assert run.statuses == {"0": "done", "1": "done"}
    assert run.tasks["1"].attempts == 3


@pytest.mark.parametrize(("lazy", "dependant"), [((), "done"), (("new",), "skipped")])
def test_what_needed_a_deleted_subtask_needs_its_replacement(workspace, lazy, dependant):
    plan = split(making("a"), making("b", needs=["a"]))
    refine = refinements([edit("ADD", "1", subtasks=[making("new", needs=[])]), edit("DELETE", "1")])
    run = play(workspace, script(plan=plan, execute=worker("a", *lazy), refine=refine))
    assert (run.statuses["1"], run.tasks["1"].deleted, run.statuses["2"]) == ("skipped", True, dependant)


def test_a_subtask_left_failed_holds_back_only_its_dependants_and_then_fails_its_parent(workspace):
    plan = split(subtask("p", subtasks=[making("a"), making("b"), making("c", needs=[])]))
    run = play(workspace, script(plan=plan, execute=worker("a")))
    assert run.statuses == {"0": "failed", "1": "failed", "1.1": "failed", "1.2": "skipped", "1.3": "done"}
    assert [event.task for event in run.of_type("began") if event.stage == "refine"] == ["1.1", "1", "0"]


def test_a_split_subtask_has_its_own_milestones_checked_and_may_get_more_children(workspace):
    plan = split(subtask("p", file("b.txt"), subtasks=[making("a")]))
    run = play(workspace, script(plan=plan, execute=worker(), refine=refinements([split(making("b"))])))
    assert [event.task for event in run.of_type("task_failed")] == ["1"]
    assert run.statuses == {"0": "done", "1": "done", "1.1": "done", "1.2": "done"}


@pytest.mark.parametrize(("met", "status", "outcome"), [(True, "done", "judged"), (False, "failed", "failed")])
def test_the_roots_milestones_decide_the_run(workspace, met, status, outcome):
    run = play(workspace, script(plan=split(making("a")), execute=worker(), judge=lambda seen: verdicts(seen, met)))
    assert run.statuses == {"0": status, "1": "done"}
    assert [(each.description, each.outcome) for each in run.result.milestones] == [("Make the files", outcome)]


def test_a_model_that_never_does_the_work_fails_with_an_account(workspace):
    (workspace / "b.txt").write_text("41")
    plan = split(making("a"), subtask("b", file("b.txt", "42")), making("c"))
    run = play(workspace, script(plan=plan, execute=worker("b")), http=True)
    assert (run.result.status, run.result.answer) == ("failed", None)
    evidence = run.tasks["2"].milestones[0].evidence
    assert "42" in evidence
    for part in ("Subtask 2 (b) failed", "b.txt is written", evidence, "Achieved: 1 a.", "Not started: 3 c."):
        assert part in run.result.message


def test_a_budget_pauses_the_run_and_fails_nothing(workspace):
    playing = script(plan=split(making("a"), making("b"), making("c")), execute=worker())
    paused = play(workspace, playing, max_tokens=4_000)
    assert paused.result.status == "paused" and "--max-tokens" in paused.result.message
    assert not paused.of_type("task_failed") and not paused.of_type("attempt_failed")
    run = play(workspace, playing, resume=True, max_tokens=100_000)
    assert (run.result.status, run.order) == ("done", ["a", "b", "c"])


def test_an_unusable_provider_pauses_the_run_and_fails_nothing(workspace):
    def execute(_):
        raise ProviderError("no credit")

    run = play(workspace, script(plan=split(making("a")), execute=execute))
    assert (run.statuses, run.result.message) == ({"0": "paused", "1": "doing"}, "no credit")


def test_needing_a_person_pauses_the_run_and_fails_nothing(workspace):
    run = play(workspace, script(plan=split(making("a")), execute=call("ask_human", question="Which?")), ask=True)
    assert run.statuses == {"0": "paused", "1": "doing"}
    assert [question.text for question in run.result.questions] == ["Which?"]


def ways_out(target):
    return [
        [edit("MODIFY", target, goal="Do nothing", milestones=["it is fine"])],
        [edit("MODIFY", target, milestones=[])],
        [edit("DELETE", target)],
        [edit("SPLIT", target, subtasks=[making("easy")])],
    ]


def trying(rounds):
    """Each refinement tries the next way out, and then says that the goal is reached."""
    replies = iter([reply for edits in rounds for reply in (*edits, call("REFINE_SUBMIT", goal_reached=True))])
    return lambda _: next(replies, DONE)


def test_no_model_edit_drops_a_users_check(workspace):
    playing = script(plan=split(making("a")), execute=worker(), refine=trying(ways_out("0")))
    run = play(workspace, playing, checks=["test -e never"], http=True, max_repairs=4)
    assert run.statuses == {"0": "failed", "1": "done", "2": "skipped"}
    assert [(each.run, each.outcome) for each in run.result.milestones] == [("test -e never", "failed")]
    assert len(run.refusals) == 3


def test_no_model_edit_drops_a_plan_files_milestone(workspace):
    plan = plan_file(subtask("parent", subtasks=[making("a")]))
    rounds = [*ways_out("1.1"), [edit("DELETE", "1")], *ways_out("1"), *ways_out("0")]
    playing = script(execute=worker("a"), refine=trying(rounds))
    run = play(workspace, playing, plan, http=True, max_repairs=5, max_attempts=1)
    assert (run.result.status, run.statuses["1.1"], run.statuses["1.1.1"]) == ("failed", "failed", "done")
    assert [(m.file, m.outcome, m.by_person) for m in run.tasks["1.1"].milestones] == [("a.txt", "failed", True)]


def test_deleting_the_only_subtask_does_not_make_the_run_done_however_lenient_the_judge(workspace):
    run = play(workspace, script(plan=split(making("a")), refine=refinements([edit("DELETE", "1")])), http=True)
    assert run.statuses == {"0": "failed", "1": "skipped"}
    assert "Dropped after failing: 1 a." in run.result.message


def test_after_a_failed_subtask_is_deleted_the_users_check_still_fails_and_a_judge_is_told(workspace):
    def playing():
        refine = refinements([edit("DELETE", "2")])
        return script(plan=split(making("a"), making("b")), execute=worker("b"), refine=refine)

    assert play(workspace, playing(), checks=["test -s b.txt"]).result.status == "failed"
    assert "Not met: b.txt is written" in play(workspace, playing()).seen("judge")[-1].text


@pytest.mark.parametrize("mode", ["tools", "schema", "text"])
def test_the_same_goal_is_met_in_each_call_mode(workspace, mode):
    playing = script(plan=split(making("a"), making("b")), execute=worker())
    run = play(workspace, playing, http=True, call_mode=mode)
    assert run.statuses == {"0": "done", "1": "done", "2": "done"}
    assert {event.reply.mode for event in run.of_type("replied") if event.stage != "answer"} == {mode}
    assert (workspace / "b.txt").read_text().strip() == "content"


def test_auto_meets_the_goal_on_a_server_that_silently_drops_tools(workspace):
    playing = script(plan=split(making("a")), execute=steps(write("a.txt"), "It is written."))

    def dropping(seen):
        return "Sure, I can help with that." if seen.body.get("tools") else playing(seen)

    run = play(workspace, dropping, http=True, call_mode="auto")
    assert run.statuses == {"0": "unverified", "1": "done"} and run.tasks["1"].name == "a"
    modes = {event.stage: event.reply.mode for event in run.of_type("replied")}
    assert (modes["plan"], modes["execute"], modes["judge"]) == ("schema", "text", "schema")
    assert stage(run.requests[0]) == "plan" and run.requests[0].body["tools"]
