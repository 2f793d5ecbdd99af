import random

import pytest

from branchwork.data_structure.edit_rules import Rules, edited
from branchwork.data_structure.edits import Add, Delete, EditError, Finish, Modify, Move, Split
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.run.retry import retry
from branchwork.data_structure.tree import Tree

MODEL, PERSON = Rules("model", Limits(max_width=5)), Rules("person", Limits())


def spec(name, *below, **more):
    return SubtaskSpec(name=name, goal=f"Do {name}", subtasks=below, **more)


def specs(count):
    return [spec(f"s{number}") for number in range(count)]


def planned(*subtasks, rules=MODEL, **statuses):
    tree = edited(Tree.for_goal("The goal"), [Split(target="0", subtasks=subtasks)], rules)
    for task in tree.walk():
        task.status = statuses.get(task.name, task.status)
    return tree


def ids(tasks):
    return [task.id for task in tasks]


def test_the_walk_is_in_order_and_depth_first():
    tree = planned(spec("a", spec("b"), spec("c")), spec("d"), b="done")
    assert ids(tree.walk()) == ["0", "1", "1.1", "1.2", "2"]
    assert ids(tree.remaining()) == ["1.2", "2"]
    assert tree.next_subtask().name == "c"


def test_order_is_position_and_a_deleted_id_is_not_given_again():
    edits = [Delete(target="2"), Add(target="1", subtasks=[spec("c")]), Move(target="3", position=1)]
    tree = edited(planned(spec("a"), spec("b")), edits, MODEL)
    assert [(task.id, task.name) for task in tree.children(tree.root)] == [("3", "c"), ("1", "a"), ("2", "b")]


def test_a_subtask_with_no_milestone_has_its_goal_as_a_judged_one():
    (milestone,) = planned(spec("a"))["1"].milestones
    assert (milestone.description, milestone.by_code) == ("Do a", False)


def test_a_subtask_depends_on_all_before_it_unless_it_names_its_needs():
    tree = planned(spec("a"), spec("b", needs=[]), spec("c", needs=["A"]), spec("d"))
    assert [ids(tree.dependencies(task)) for task in tree.children(tree.root)] == [[], [], ["1"], ["1", "2", "3"]]


def test_what_needed_a_deleted_subtask_needs_its_needs_and_its_replacement():
    tree = planned(spec("a"), spec("other", needs=[]), spec("b", needs=["a"]), spec("c", needs=["b"]))
    tree = edited(tree, [Add(target="3", subtasks=[spec("new", needs=[])]), Delete(target="3")], MODEL)
    assert ids(tree.dependencies(tree["4"])) == ["1", "5"]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (Modify(target="1", goal="x"), "finished work is never edited"),
        (Delete(target="1"), "finished work is never edited"),
        (Split(target="1", subtasks=specs(1)), "finished work is never edited"),
        (Delete(target="2"), "is being worked on"),
        (Delete(target="9"), "there is no subtask '9'"),
        (Modify(target="0", milestones=["easy"]), "the user's goal"),
        (Delete(target="0"), "the user's goal"),
        (Split(target="3", subtasks=[]), "at least one"),
        (Split(target="3", subtasks=specs(6)), "--max-width"),
        (Add(target="3", subtasks=specs(3)), "--max-width"),
        (Split(target="3", subtasks=[spec("x", spec("y", spec("z")))]), "--max-depth"),
        (Add(target="3", subtasks=[spec("x", needs=["x"])]), "not an earlier sibling"),
        (Modify(target="3", ability="juggling"), "no agent takes"),
        (Move(target="4", position=1), "4 needs 3"),
        (Move(target="4", position=9), "from 1 to 4"),
    ],
)
def test_an_edit_that_breaks_a_rule_is_refused_with_those_before_it(edit, reason):
    tree = planned(spec("a"), spec("b"), spec("c"), spec("d", needs=["c"]), a="done", b="doing")
    before = tree.copy()
    with pytest.raises(EditError, match=reason):
        edited(tree, [Modify(target="4", name="renamed"), edit], MODEL)
    assert tree == before


def test_a_first_plan_keeps_to_the_width_unless_a_person_wrote_it():
    with pytest.raises(EditError, match="the limit is 5"):
        planned(*specs(6))
    assert len(planned(*specs(9), rules=PERSON).root.children) == 9


def test_a_model_can_add_to_a_persons_milestones_but_not_replace_them():
    tree = planned(spec("a", milestones=["mine"]), rules=PERSON)
    for author, expected in ((MODEL, ["mine", "new"]), (PERSON, ["new"])):
        task = edited(tree, [Modify(target="1", milestones=["new"])], author)["1"]
        assert task.milestones == tuple(Milestone(description=text) for text in expected)


def test_finishing_early_keeps_work_under_way_and_a_persons_milestones():
    tree = planned(spec("a"), spec("b"), spec("c", spec("d", milestones=["mine"])), rules=PERSON, a="doing")
    assert ids(edited(tree, [Finish()], MODEL).remaining()) == ["1", "3.1"]


@pytest.mark.parametrize("edit", [Modify(target="1", name="renamed"), Split(target="1", subtasks=specs(1))])
def test_repairing_a_parent_never_drops_a_persons_milestone_below_it(edit):
    tree = planned(spec("a", spec("b", milestones=["mine"]), spec("c")), rules=PERSON, a="failed", b="failed")
    with pytest.raises(EditError, match="milestones that the user wrote"):
        edited(tree, [edit], MODEL)
    assert ids(task for task in edited(tree, [edit], PERSON).walk() if task.deleted) == ["1.2"]


def test_a_failed_subtask_that_is_split_waits_for_a_step_put_before_it():
    tree = planned(spec("a"), spec("b"), a="done", b="failed")
    tree["2"].started = True
    tree = edited(tree, [Add(target="1", subtasks=specs(1)), Split(target="2", subtasks=specs(1))], MODEL)
    assert [(task.id, state) for task, state in tree.open_children(tree.root, most=2)] == [("3", "ready")]


def test_retrying_under_a_deleted_parent_reopens_what_comes_after_that_parent():
    tree = edited(planned(spec("a", spec("b")), spec("c"), c="done"), [Delete(target="1")], MODEL)
    retry(tree, tree["1.1"])
    assert ids(tree.remaining()) == ["1.1", "2"]


def test_a_deleted_subtasks_needs_block_a_move_only_if_another_inherits_them():
    subtasks, edits = [spec("a"), spec("b", needs=["a"])], [Delete(target="2"), Move(target="1", position=3)]
    assert edited(planned(*subtasks, spec("c")), edits, PERSON).root.children == ("2", "3", "1")
    with pytest.raises(EditError, match="3 needs 1"):
        edited(planned(*subtasks, spec("c", needs=["b"])), edits, PERSON)


def test_a_subtask_whose_parts_are_all_deleted_before_it_starts_is_attempted_itself():
    tree = edited(planned(spec("a", spec("b"), spec("c"))), [Delete(target="1.1")], PERSON)
    assert ids(tree.remaining()) == ["1.2"]
    assert ids(edited(tree, [Delete(target="1.2")], PERSON).remaining()) == ["1"]


def readiness_by_definition(tree, task):
    needed = [] if task.started else tree.dependencies(task)
    return "blocked" if any(each.lost for each in needed) else all(each.finished for each in needed) and "ready"


@pytest.mark.parametrize("seed", range(40))
def test_what_is_due_follows_from_the_dependencies_in_whatever_order_subtasks_end(seed):
    chance = random.Random(seed)
    names = [f"s{number}" for number in range(25)]
    needs = [chance.choice([None, *[chance.sample(names[:n], min(n, k)) for k in (0, 0, 1, 2)]]) for n in range(25)]
    tree = planned(*(spec(name, needs=each) for name, each in zip(names, needs, strict=True)), rules=PERSON)
    tree = edited(tree, [Delete(target=str(chance.randint(1, 25)))], PERSON)
    while unended := [task for task in tree.children(tree.root) if not (task.finished or task.lost)]:
        due = [(task, readiness) for task in unended if (readiness := readiness_by_definition(tree, task))]
        assert tree.open_children(tree.root, most=25) == due
        few = tree.open_children(tree.root, most=2)
        assert few[:2] == due[:2] and all(each in few for each in due if each[0].started)
        task, readiness = chance.choice(few)
        if readiness == "blocked":
            task.skip(deleted=False)
        elif not task.started:
            tree.start(task)
        else:
            task.status, task.settled = "failed" if chance.random() < 0.15 else "done", True
    assert not tree.open_children(tree.root, most=2)
