"""A run on a branch, when workers drive it."""

import pytest

from tests.branches.conftest import repo  # noqa: F401
from tests.branches.support import BRANCH, git, history, writes
from tests.scripts import file, script, split, steps, submit, subtask, write

pytestmark = pytest.mark.cluster


def test_workers_take_turns_so_that_each_commit_is_one_subtasks(repo, worker, endpoint, command):  # noqa: F811
    def work(seen):
        fails = steps(write("half.txt"), submit(success=False))
        return (fails if seen.task_name == "bad" else writes(seen.task_name))(seen)

    subtasks = (subtask(name, file(f"{name}.txt"), needs=[]) for name in ("a", "bad", "c", "d"))
    endpoint(script(plan=split(*subtasks), execute=work))
    worker(), worker()

    ran = command("run", "Write them", "--branch", BRANCH, "--parallel", 4, "--max-refinements", 0, "--json")

    assert [task["status"] for task in ran.json["tasks"]] == ["done", "failed", "done", "done"]
    assert sorted(history(repo)) == [["a.txt"], ["c.txt"], ["d.txt"]]
    assert (
        git(repo, "show", "--format=", "--name-only", ran.json["branch_details"]["set_aside"][0]["ref"]) == "half.txt"
    )
    assert git(repo, "status", "--porcelain") == ""
