import io

from hypothesis import given, settings
from hypothesis import strategies as st

from branchwork.cli.views.details import details
from branchwork.cli.views.marks import marks_for
from branchwork.cli.views.tree import tree_lines
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.plan import SubtaskSpec
from branchwork.data_structure.result import result_of
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import fold

MARKS = marks_for(io.StringIO())


def state_of(parents, children, busy):
    below = tuple(SubtaskSpec(name="Step", goal="Step", milestones=["one", "two"]) for _ in range(children))
    subtasks = tuple(SubtaskSpec(name="Part", goal="Part", subtasks=below) for _ in range(parents))
    started = ev.RunStarted(goal="Goal", workspace=".", limits=Limits(), subtasks=subtasks)
    began = [ev.Began(task=task, stage="execute", ability="task_execution", briefing={}) for task in busy]
    return fold("run", [started, *began])


def lines(parents, children, busy, height, driven=True):
    return [line.plain for line in tree_lines(state_of(parents, children, busy), MARKS, height, driven=driven)]


def test_a_stopped_run_shows_no_work_and_counts_subtasks_as_the_report_does():
    live = "\n".join(lines(2, 2, ["1.1"], 50, driven=False))
    shown = "\n".join(line.plain for line in details(result_of(state_of(2, 2, ["1.1"]), driven=False), MARKS))
    for view in (live, shown):
        assert "‖ 1.1 Step  interrupted" in view
        assert "thinking" not in view and "doing" not in view
    assert "0 of 4 done" in live


def test_a_large_tree_keeps_all_work_under_way_in_sight():
    shown = "\n".join(lines(50, 10, ["3.2", "41.9"], 23))
    for wanted in ("▼ 3 Part", "▶ 3.2 Step", "▼ 41 Part", "▶ 41.9 Step"):
        assert wanted in shown
    assert (shown.count("> thinking"), shown.count("open    one")) == (2, 2)


@settings(max_examples=25)
@given(st.integers(1, 12), st.integers(1, 8), st.integers(1, 40), st.data())
def test_the_tree_fits_and_accounts_for_every_subtask(parents, children, height, data):
    ids = [f"{parent + 1}.{child + 1}" for parent in range(parents) for child in range(children)]
    shown = lines(parents, children, data.draw(st.lists(st.sampled_from(ids), max_size=6, unique=True)), height)
    assert len(shown) <= height
    if height >= 3:
        hidden = sum(int(line.split()[1]) for line in shown if line.endswith(" more"))
        assert hidden + sum(" Part " in line or " Step " in line for line in shown) == parents + len(ids)
