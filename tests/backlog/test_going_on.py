import re
from pathlib import Path

import pytest

import branchwork
from branchwork.cli import main
from branchwork.config.sources import journal_of
from branchwork.journal.records import Records
from branchwork.testing import call
from tests.backlog.lists import ABC, model, ticked, work
from tests.branches.support import BRANCH, commit_all, history, shell, writes
from tests.scripts import split, steps, submit, subtask, turn, verdicts, write

NOT_BROKEN = ["test ! -e broken.txt"]
GIVES_UP = steps(write("broken.txt", "half"), submit(success=False))


class Says:
    def __init__(self, text):
        self.text, self.done = text, []

    async def respond(self, question, run):
        self.done.append(run.task_list.done)
        return branchwork.Response(action="reply", text=self.text)


def asks(seen):
    if "drop it" in seen.text and not turn(seen):
        return call("SUBTASK_DELETE", target_subtask_id=re.search(r"Subtask (\d) failed", seen.text)[1])
    return call("REFINE_SUBMIT", blocked="Which key?")


def needs_a_key(seen):
    return (writes("b") if "key is 7" in seen.text else GIVES_UP)(seen)


def statuses(result):
    return [task.status for task in result.tasks]


def skip(workspace, task):
    return main(["skip", "--task", task, "-C", str(workspace)])


def test_a_failed_item_holds_up_only_what_needs_it_and_skip_lets_the_run_end(workspace, put, capsys):
    put("tasks.md", text := "- [ ] T1\n- [ ] T2 (depends on T1)\n- [ ] T3\n")
    result = work(workspace, model(T1=GIVES_UP), check_each=NOT_BROKEN)
    assert (result.status, statuses(result)) == ("failed", ["failed", "skipped", "done"])
    assert (workspace / "tasks.md").read_text() == ticked(text, "T3")
    [kept] = [found[1] for each in result.warnings if (found := re.search("kept in (.*)", each))]
    assert (workspace / kept / "broken.txt").read_text() == "half"

    assert skip(workspace, "3") == 2 and "is done" in capsys.readouterr().err
    assert skip(workspace, "1") == 0
    result = branchwork.resume(model=model(), workspace=workspace)
    assert (result.status, str(result.task_list)) == ("done", "tasks.md: 2 of 3 items done, 1 dropped")

    assert main(["prune", "--older-than", "0"]) == 0
    assert str(Path(kept).parent) in capsys.readouterr().err and not Path(kept).exists()


@pytest.mark.parametrize("branch", [None, BRANCH])
def test_a_question_pauses_the_run_once_nothing_else_can_move(repo, put, branch):
    put("tasks.md", ABC)
    commit_all(repo)
    scripted = model({"refine": asks}, b=needs_a_key)
    result = work(repo, scripted, check_each=NOT_BROKEN, branch=branch)
    assert (result.status, statuses(result)) == ("paused", ["done", "failed", "done"])
    assert [each.text for each in result.questions] == ["Which key?"] and "skip --task 2" in result.message

    assert branchwork.resume(model=scripted, workspace=repo, human=Says("The key is 7")).status == "done"
    assert not branch or history(repo) == [[f"{name}.txt", "tasks.md"] for name in "acb"]


def test_an_answer_that_says_to_drop_it_does_so_with_no_new_attempt(workspace, put):
    put("tasks.md", ABC)
    result = work(workspace, model({"refine": asks}, a=GIVES_UP), human=(person := Says("Yes, drop it")))
    assert (result.status, result.tasks[0].attempts, person.done) == ("done", 1, [2])
    assert (workspace / "tasks.md").read_text() == ticked(ABC, "b", "c") and not (workspace / "broken.txt").exists()


def test_a_model_cannot_drop_an_item_unasked(workspace, put):
    put("tasks.md", "- [ ] a\n")
    refine = steps(call("SUBTASK_DELETE", target_subtask_id="1"), call("REFINE_SUBMIT"))
    assert work(workspace, model({"refine": refine}, a=GIVES_UP)).status == "failed"


def test_a_workers_own_question_makes_way_too(workspace, put):
    put("tasks.md", "- [ ] b\n- [ ] c\n")

    def asking(seen):
        return writes("b")(seen) if "key is 7" in seen.text else call("ask_human", question="Which key?")

    assert statuses(work(workspace, model(b=asking), ask=True)) == ["failed", "done"]
    assert main(["steer", "The key is 7", "-C", str(workspace)]) == 0
    assert branchwork.resume(model=model(b=asking), workspace=workspace).status == "done"


def test_skip_stops_an_item_that_is_at_work(workspace, put):
    put("tasks.md", "- [ ] a\n- [ ] b\n")

    def on_event(event):
        if event.type == "call_started" and event.name == "shell":
            assert skip(workspace, "1") == 0

    slow = steps(write("broken.txt"), shell("sleep 600"))
    result = work(workspace, model(a=slow), on_event=on_event, check_each=NOT_BROKEN)
    assert (result.status, statuses(result)) == ("done", ["skipped", "done"])


def test_the_findings_of_a_dropped_item_hold_nothing(workspace, put):
    put("tasks.md", "- [ ] a\n- [ ] b\n")

    def judge(seen):
        fault = {"met": False, "description": "It is wrong", "evidence": "So", "run": "test -e never.txt"}
        return call("MILESTONE_VERDICT", verdicts=[fault]) if "The task: a\n" in seen.text else verdicts(seen)

    scripted = model({"judge": judge, "refine": asks})
    assert [each.status for each in work(workspace, scripted).findings] == ["open"]
    assert skip(workspace, "1") == 0
    result = branchwork.resume(model=scripted, workspace=workspace)
    assert (result.status, [each.status for each in result.findings]) == ("done", ["concern"])


@pytest.mark.parametrize("parallel", [1, 3])
def test_an_item_whose_repair_fails_leaves_nothing_in_the_way(workspace, put, parallel):
    put("tasks.md", text := "- [ ] p\n  - [ ] a [P]\n  - [ ] b [P]\n- [ ] c\n")

    def refine(seen):
        first = "Subtask 1.1 failed. Its goal" in seen.text and "deeper" not in seen.text and not turn(seen)
        return split(subtask("deeper")) if first else call("REFINE_SUBMIT")

    scripted = model({"refine": refine}, a=GIVES_UP, deeper=steps(write("more.txt"), submit(success=False)))
    assert statuses(work(workspace, scripted, check_each=NOT_BROKEN, parallel=parallel)) == ["failed", "done"]
    assert (workspace / "tasks.md").read_text() == ticked(text, "b", "c")
    assert {each.name for each in workspace.glob("*.txt")} == {"b.txt", "c.txt"}


def test_an_answer_from_elsewhere_is_taken_while_other_items_go_on(workspace, put):
    put("tasks.md", "- [ ] b\n- [ ] c\n")

    def on_event(event):
        if event.type == "blocked":
            with Records(*journal_of({})) as records:
                answer = branchwork.Response(action="reply", text="The key is 7")
                records.respond(records.find(None, workspace), event.question.id, answer)

    assert work(workspace, model({"refine": asks}, b=needs_a_key), on_event=on_event).status == "done"


def test_all_open_questions_are_named_and_put_in_one_sitting(workspace, put):
    put("tasks.md", ABC)
    scripted = model({"refine": asks}, a=GIVES_UP, b=GIVES_UP)
    assert "Subtask 1: Which key?\nSubtask 2: Which key?" in work(workspace, scripted).message
    result = branchwork.resume(model=scripted, workspace=workspace, human=(person := Says("Yes, drop it")))
    assert (result.status, result.task_list.dropped, person.done) == ("done", 2, [1, 1])
