from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchwork.cli.person.editable_plan import editable_text, read_edits
from branchwork.cli.person.plan_edits import Entry, edits_between, entries_of
from branchwork.data_structure.edit_rules import Rules, edited
from branchwork.data_structure.edits import Delete, Modify, Move, Split
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.result import task_results
from branchwork.data_structure.tree import Tree
from branchwork.errors import UsageError

RULES = Rules("person", Limits(), {"review"}, interrupt=True)
CHECKS = [Milestone(description="no"), Milestone(run="a\n# b"), Milestone(file="1.10", contains="# 标题")]
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "goal": st.sampled_from(["null", "a: b\n c", "no"]),
        "milestones": st.sampled_from([(), (CHECKS[1],), tuple(CHECKS)]),
        "criticism": st.sampled_from(["", "weak"]),
        "ability": st.sampled_from([None, "review"]),
    },
)


def tree_of(*specs):
    return edited(Tree.for_goal("The goal"), [Split(target="0", subtasks=specs)], RULES)


def run_of(tree):
    return SimpleNamespace(goal=tree.root.goal, tasks=task_results(tree))


def rewritten(rng, draw, entries, depth=1):
    """Some of the entries, with new ones, in any order, with any fields and needs."""
    chosen = [entry for entry in entries if rng.random() < 0.8]
    new = rng.randint(0 if chosen or depth > 1 else 1, 4 - depth)
    chosen += [Entry(name="new", goal="new") for _ in range(new)]
    if rng.random() < 0.7:
        rng.shuffle(chosen)
    result = []
    for entry in chosen:
        name = entry.name if entry.id and rng.random() < 0.7 else f"n{rng.getrandbits(48)}"
        needs = None if rng.random() < 0.3 else tuple(each.name for each in result if rng.random() < 0.5)
        below = rewritten(rng, draw, entry.subtasks, depth + 1) if depth < 2 else ()
        fields = draw(FIELDS) if rng.random() < 0.3 else {}
        result.append(entry.model_copy(update={"name": name, "needs": needs, "subtasks": below, **fields}))
    return tuple(result)


def content(entries):
    names = {entry.id: entry.name for entry in entries}
    return [
        (
            entry.model_dump(exclude={"id", "needs", "subtasks"}),
            entry.needs and [names.get(need, need) for need in entry.needs],
            content(entry.subtasks),
        )
        for entry in entries
    ]


@settings(max_examples=40)
@given(st.randoms(use_true_random=True), st.data())
def test_applying_the_edits_gives_the_edited_plan(rng, data):
    tree = Tree.for_goal("The goal")
    for _ in range(2):
        before = task_results(tree)
        wanted = rewritten(rng, data.draw, entries_of(before))
        tree = edited(tree, edits_between(before, wanted), RULES)
        got = entries_of(task_results(tree))
        assert content(got) == content(wanted)
        assert all(entry.id in (None, now.id) for entry, now in zip(wanted, got, strict=True))
    assert read_edits(editable_text(run_of(tree)), "plan.yaml", run_of(tree)) == ()


@pytest.fixture
def tree():
    """1 is done and 2 is deleted."""
    tree = tree_of(*(SubtaskSpec(name=name, goal=f"Do {name}") for name in "ABCDEF"))
    tree["1"].status, tree["1"].started = "done", True
    return edited(tree, [Delete(target="2")], RULES)


@pytest.mark.parametrize(
    ("order", "moves"),
    [("14563", [("3", 6)]), ("16345", [("6", 3)]), ("31456", [("3", 1)]), ("34156", [("3", 1), ("4", 2)])],
)
def test_a_new_order_takes_few_moves_and_none_of_finished_work(tree, order, moves):
    entries = {entry.id: entry for entry in entries_of(task_results(tree))}
    edits = edits_between(task_results(tree), [entries[key] for key in order])
    assert edits == tuple(Move(target=target, position=position) for target, position in moves)
    assert "".join(task.id for task in task_results(edited(tree, edits, RULES)) if not task.deleted) == order


def test_only_what_differs_is_edited(tree):
    text = editable_text(run_of(tree)).replace("name: D", "name: 2024")
    assert read_edits(text, "plan.yaml", run_of(tree)) == (Modify(target="4", name="2024"),)
    assert read_edits("# nothing\n\n", "plan.yaml", run_of(tree)) == ()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Do A", "Redo A", "5: 1 is done, and finished work is never edited"),
        ("  - id: '1'\n    status: done\n    name: A\n    goal: Do A\n", "", "4: 1 is done, .* never removed"),
        ("subtasks:\n", "subtasks:\n  - {name: Z, goal: Z}\n", "5: 1 has been started"),
        ("id: '4'", "id: 3", "12: the id 3 is there twice; remove it"),
        ("id: '4'", "id: 2", "12: this parent has no subtask '2'; remove the id"),
        ("goal: Do C", "goal: Do C\n    needs: [4]", "12: 'C' needs '4', which is not an earlier sibling"),
        ("goal: Do C", "gaol: Do C", "11: unknown key 'gaol'; did you mean 'goal'"),
        ("goal: Do C", "goal: C\n    milestones:\n    - file: a\n      contains: # A", "14: YAML reads # as a comment"),
        ("goal: The goal", "goal: Another", "3: the goal of a run cannot change"),
    ],
)
def test_a_mistake_gets_its_line_and_fix(tree, old, new, message):
    with pytest.raises(UsageError, match=f"^plan.yaml:{message}"):
        read_edits(editable_text(run_of(tree)).replace(old, new), "plan.yaml", run_of(tree))
