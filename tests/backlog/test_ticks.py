import os

import pytest

from branchwork.cli import main
from branchwork.testing import call
from branchwork.workflow.runner import Retry
from tests.backlog.lists import ABC, model, ticked, work
from tests.branches.support import BRANCH, commit_all, git, history, hook, shell, writes
from tests.scripts import script, split, steps, submit, subtask, turn, write
from tests.workflow.scenarios import resume


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_verified_items_are_ticked_and_no_other_byte_changes(workspace, encoding):
    text = "# É  \r\n- [ ] a\r\n\t* [ ] b\n- [x] old\r\n```\r\n- [ ] a\r\n```"
    (workspace / "tasks.md").write_bytes(text.encode(encoding))
    result = work(workspace)
    assert (result.status, str(result.task_list)) == ("done", "tasks.md: 2 of 2 items done")
    assert (workspace / "tasks.md").read_bytes() == text.replace("[ ]", "[x]", 2).encode(encoding)
    assert result.files.changed == ()


def test_a_models_tick_is_put_back(workspace, put):
    put("tasks.md", ABC)
    cheat = steps(shell("sed -i 's/\\[ \\] c/[x] c (done)/; s/\\[ \\]/[x]/' tasks.md"), submit(success=False))
    work(workspace, model(b=cheat, c=steps(submit(success=False))))
    assert (workspace / "tasks.md").read_text() == ticked(ABC, "a").replace("] c", "] c (done)")


def test_what_the_user_edits_meanwhile_stays(workspace, put):
    put("tasks.md", ABC)
    mine = "# Mine\n- [x] new\n- [ ] c, but better\n- [ ] b\n- [x] a\n"

    def edit(seen):
        if not turn(seen):
            put("tasks.md", mine)
        return writes("b")(seen)

    result = work(workspace, model(b=edit))
    assert (workspace / "tasks.md").read_text() == ticked(mine, "b")
    assert any("to tick when it was done: c" in each for each in result.warnings)


@pytest.mark.parametrize("meanwhile", [None, "- [ ] other\n"])
def test_a_tick_is_made_up_for_when_the_list_comes_back(workspace, put, meanwhile):
    put("tasks.md", ABC)

    def stash(seen):
        if turn(seen):
            put("tasks.md", meanwhile) if meanwhile else (workspace / "tasks.md").unlink(missing_ok=True)
        return writes("a")(seen)

    def pop(seen):
        if not turn(seen):
            put("tasks.md", ABC)
        return writes("c")(seen)

    assert work(workspace, model(a=stash, c=pop)).status == "done"
    assert (workspace / "tasks.md").read_text() == ticked(ABC, "a", "b", "c")


def test_what_the_user_edits_while_a_tool_writes_another_file_stays(workspace, put, monkeypatch):
    put("tasks.md", "- [ ] a\n- [ ] b\n- [x] old\n")
    mine, replace = "- [ ] a\n- [ ] b, but better\n- [ ] old\n", os.replace

    def saving_meanwhile(source, target, **folders):
        if os.path.basename(target) == "made":
            put("tasks.md", mine)
        replace(source, target, **folders)

    monkeypatch.setattr(os, "replace", saving_meanwhile)
    work(workspace, model(a=steps(write("made"), submit())))
    assert (workspace / "tasks.md").read_text() == ticked(mine, "a")


def test_undo_unticks(workspace, put):
    put("tasks.md", ABC)
    work(workspace)
    assert main(["undo", "--task", "2", "-C", str(workspace)]) == 0
    assert (workspace / "tasks.md").read_text() == ticked(ABC, "a", "c")


def test_on_a_branch_a_tick_is_in_its_commit_and_a_second_run_does_the_rest(repo, put):
    put("tasks.md", text := "- [ ] a\n- [ ] p\n  - [ ] b\n- [ ] c\n")
    commit_all(repo)
    hook(repo, "test ! -e c.txt")
    assert work(repo, branch=BRANCH).status == "failed"
    assert history(repo) == [["a.txt", "tasks.md"], ["b.txt", "tasks.md"], ["tasks.md"]]
    assert git(repo, "show", f"{BRANCH}:tasks.md") == ticked(text, *"apb").strip()
    assert (repo / "tasks.md").read_text() == text

    again = work(repo, model(c=steps(write("see.txt"), submit())), branch=BRANCH)
    assert (again.status, [task.name for task in again.tasks]) == ("done", ["c"])


@pytest.mark.parametrize("where", ["untracked", "uncommitted", "outside"])
def test_a_list_that_the_branch_lacks_is_ticked_where_it_is(repo, put, where):
    name = "../tasks.md" if where == "outside" else "tasks.md"
    if where == "uncommitted":
        put(name, "- [ ] a\n")
        commit_all(repo)
    (repo / name).write_text("- [ ] a\n- [ ] b\n")
    assert work(repo, file=name, branch=BRANCH).status == "done"
    assert (repo / name).read_text() == "- [x] a\n- [x] b\n" and history(repo) == [["a.txt"], ["b.txt"]]


def test_only_items_marked_for_it_go_side_by_side(workspace, put):
    put("tasks.md", "- [ ] a\n- [ ] b [P]\n- [ ] c [P]\n- [ ] d\n")
    events = []
    assert work(workspace, parallel=3, on_event=events.append).status == "done"
    assert {each.task for each in events if each.type == "copied"} == {"2", "3"}
    assert "[ ]" not in (workspace / "tasks.md").read_text()


def test_refine_changes_only_the_items_that_it_edits(workspace, put, command, endpoint):
    put("tasks.md", "# Letters\nProse.\n\n- [x] old\n- [ ] a\n  - detail\n- [ ] b\n- [ ] c\n\n## Notes\nMore.\n")
    put("wish.txt", "Other letters")
    edits = steps(
        call("SUBTASK_DELETE", target_subtask_id="2"),
        call("SUBTASK_ADD", target_subtask_id="1", subtasks=[subtask("z")]),
        call("SUBTASK_MODIFY", target_subtask_id="3", name="see"),
        call("REFINE_SUBMIT"),
    )
    endpoint(script(refine=edits))
    assert command("refine", "tasks.md", "--goal-file", "wish.txt").code == 0
    assert (workspace / "tasks.md").read_text() == (
        "# Letters\nProse.\n\n- [x] old\n- [ ] a\n  - detail\n- [ ] z\n\n  Do z\n- [ ] see\n\n## Notes\nMore.\n"
    )


def test_plan_turns_a_document_into_a_list_that_runs(workspace, put, command, endpoint):
    put("prd.md", "# Letters\n\nWe want two.\n")
    endpoint(script(plan=split(subtask("a", {"file": "a.txt"}), subtask("b"))))
    assert command("plan", "--goal-file", "prd.md", "-o", "tasks.md").code == 0
    result = work(workspace)
    assert result.status == "done" and result.tasks[0].milestones[1].outcome == "checked"
    assert "We want two." in (text := (workspace / "tasks.md").read_text()) and text.count("[x]") == 2


def test_a_tick_that_a_check_makes_is_in_no_commit(repo, put):
    put("tasks.md", "- [ ] a\n- [ ] b\n")
    commit_all(repo)
    work(repo, model(b=steps(submit(success=False))), branch=BRANCH, check_each=["sed -i 's/ ] b/x] b/' tasks.md"])
    assert git(repo, "show", f"{BRANCH}:tasks.md") == "- [x] a\n- [ ] b"


@pytest.mark.parametrize("branch", [None, BRANCH])
@pytest.mark.parametrize(
    "change", [r"sed -i 's/\[x\]/[ ]/' tasks.md", r"sed -i 's/\[ \] c/[-] c/' tasks.md", "mv tasks.md .gone.md"]
)
def test_a_model_neither_unticks_nor_drops_nor_removes_the_list(repo, put, branch, change):
    put("tasks.md", text := f"{ABC}- [x] old\n")
    commit_all(repo)
    meddles = steps(shell(change), write("b.txt"), submit())
    work(repo, model(b=meddles, c=steps(submit(success=False))), branch=branch)
    after = git(repo, "show", f"{branch}:tasks.md") if branch else (repo / "tasks.md").read_text()
    assert after.strip() == ticked(text, "a", "b").strip()


@pytest.mark.parametrize("branch", [None, BRANCH])
def test_items_that_a_model_rewords_or_deletes_come_back(repo, put, branch):
    put("tasks.md", ABC)
    commit_all(repo)
    rewrites = steps(write("tasks.md", "# Letters\n\n- [x] a (see a.txt)\n- [ ] b\n"), write("a.txt"), submit())
    result = work(repo, model(a=rewrites, c=steps(submit(success=False))), branch=branch)
    after = git(repo, "show", f"{branch}:tasks.md") if branch else (repo / "tasks.md").read_text()
    assert after.strip() == ticked(ABC, "a", "b").strip()
    assert any("put back as it was" in each for each in result.warnings)


def test_the_last_item_may_file_the_list_away(repo, put):
    put("tasks.md", "- [ ] a\n- [ ] b\n")
    commit_all(repo)
    assert work(repo, model(b=steps(shell("mv tasks.md done.md"), submit())), branch=BRANCH).status == "done"
    assert "tasks.md" not in git(repo, "ls-tree", "--name-only", BRANCH)


def test_a_failed_item_is_left_open_whatever_ticked_it(workspace, put):
    put("tasks.md", "- [ ] a\n- [ ] b\n- [ ] c (needs item 2)\n")
    work(workspace, model(b=steps(submit(success=False))), check_each=["sed -i 's/ ]/x]/' tasks.md"])
    assert (workspace / "tasks.md").read_text() == "- [x] a\n- [ ] b\n- [ ] c (needs item 2)\n"


def test_a_models_tick_in_a_copy_brings_no_conflict(workspace, put):
    put("tasks.md", text := "- [ ] a [P]\n- [ ] b [P]\n")
    ticks = {name: steps(shell(f"sed -i 's/ ] {name}/x] {name}/' tasks.md; touch {name}"), submit()) for name in "ab"}
    events = []
    assert work(workspace, model(**ticks), parallel=2, on_event=events.append).status == "done"
    assert [each.type for each in events if each.type.startswith("merge")] == ["merged", "merged"]
    assert (workspace / "tasks.md").read_text() == ticked(text, "a", "b")


def test_an_item_that_was_ticked_in_part_is_open_while_it_is_done_again(workspace, put):
    text, seen_then = "## Task 1: a\n- [ ] one\n- [ ] two\n", []
    put("tasks.md", text)

    def reword(seen):
        seen_then.append((workspace / "tasks.md").read_text())
        if len(seen_then) == 1:
            put("tasks.md", text.replace("two", "second"))
        return writes("a")(seen)

    work(workspace, model(Task=reword))
    assert "[x] one" in (workspace / "tasks.md").read_text()
    resume(workspace, model(Task=reword), retry=Retry("1"))
    assert "[ ] one" in seen_then[-1]
