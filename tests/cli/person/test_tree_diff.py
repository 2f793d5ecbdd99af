from branchwork.cli.person.tree_diff import tree_diff
from branchwork.data_structure.edits import Add, Delete, Modify, Move, Split, apply_edit
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.result import task_results
from branchwork.data_structure.tree import Tree


def specs(*names):
    return [SubtaskSpec(name=name, goal=f"Do {name}") for name in names]


def diff(names, *edits):
    tree = Tree.for_goal("The goal")
    apply_edit(tree, Split(target="0", subtasks=specs(*names)), "model")
    before = task_results(tree)
    for edit in edits:
        apply_edit(tree, edit, "model")
    return tree_diff(before, task_results(tree)).plain.splitlines()


def test_each_kind_of_change_reads_without_colour():
    assert diff(
        "ABCDE",
        Delete(target="1"),
        Modify(target="2", goal="Redo B", milestones=[Milestone(description="it passes", run="make test")]),
        Split(target="3", subtasks=specs("Part")),
        Add(target="4", subtasks=specs("New")),
        Move(target="5", position=1),
    ) == [
        "- 1 A",
        "> 5 E (moved)",
        "~ 2 B",
        "-     goal: Do B",
        "+     goal: Redo B",
        "+     milestone: it passes (`make test` exits 0)",
        "  3 C",
        "+   3.1 Part",
        "+       goal: Do Part",
        "  4 D",
        "+ 6 New",
        "+     goal: Do New",
    ]


def test_an_edit_that_changes_nothing_has_no_lines():
    assert diff("AB", Modify(target="1", name="A")) == []


def test_a_large_tree_shows_only_what_is_near_the_change():
    lines = diff(["T"] * 300, Delete(target="100"))
    assert lines == ["  ... 97 unchanged", "  98 T", "  99 T", "- 100 T", "  101 T", "  102 T", "  ... 198 unchanged"]


def test_a_models_text_is_shown_whole_and_obeyed_by_nothing():
    command = "echo [red]\x1b]; touch hidden; \x07\n- 1 A"
    assert diff("A", Modify(target="1", milestones=[Milestone(run=command)]))[1:] == [
        "+     milestone: `echo [red]\\x1b]; touch hidden; \\x07",
        "+       | - 1 A` exits 0",
    ]
