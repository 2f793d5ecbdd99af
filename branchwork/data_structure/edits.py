"""The ways to change a plan, and what each does to the tree. `edit_rules` says when one is allowed."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Annotated, Literal

from pydantic import Field

from branchwork.data_structure.base import Record
from branchwork.data_structure.plan import A_LIST, Milestone, Name, SubtaskSpec, Text
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.tree import Tree
from branchwork.errors import UsageError

Author = Literal["model", "person"]


class EditError(UsageError):
    """An edit breaks a rule, so it changed nothing."""


class Split(Record):
    """Give a subtask children, after any that it has. If it failed, they replace those that did not finish."""

    op: Literal["split"] = "split"
    target: str
    subtasks: tuple[SubtaskSpec, ...]


class Add(Record):
    """Put new siblings after a subtask."""

    op: Literal["add"] = "add"
    target: str
    subtasks: tuple[SubtaskSpec, ...]


class Modify(Record):
    """Change what is given. In `ability` "" means none, and in `needs` "all" means every earlier sibling."""

    op: Literal["modify"] = "modify"
    target: str
    name: Name | None = None
    goal: Text | None = None
    milestones: tuple[Milestone, ...] | None = None
    criticism: str | None = None
    ability: str | None = None
    needs: tuple[str, ...] | Literal["all"] | None = None
    expand: bool | None = None
    recheck: bool = False
    """What was submitted is checked against the new milestones, with no new attempt."""


class Delete(Record):
    """Skip a subtask. It stays in the record."""

    op: Literal["delete"] = "delete"
    target: str


class Move(Record):
    """Put a subtask at another position among its siblings, counted from 1."""

    op: Literal["move"] = "move"
    target: str
    position: int


class Finish(Record):
    """Skip all that is left, apart from work under way and subtasks with a person's milestones."""

    op: Literal["finish"] = "finish"
    target: Literal["0"] = "0"


Edit = Annotated[Split | Add | Modify | Delete | Move | Finish, Field(discriminator="op")]


def apply_edit(tree: Tree, edit: Edit, author: Author) -> None:
    """Change the tree in place. The edit must have passed `edit_rules.edited`."""
    task = tree[edit.target]
    match edit:
        case Split():
            _retire_failed_children(tree, task)
            # Nothing is under way in a failed subtask, so it waits for whatever the same repair puts before it.
            task.started = task.started and task.status != "failed"
            insert(tree, task, len(task.children), edit.subtasks, author)
            task.reopen("split")
            task.expand = False
            if task.for_each is not None and not task.template:
                task.for_each = task.returns = None
        case Add():
            parent = tree.ancestors(task)[0]
            for new in insert(tree, parent, parent.children.index(task.id) + 1, edit.subtasks, author):
                new.added_after = task.id
        case Modify():
            _modify(tree, task, edit, author)
        case Delete():
            _delete(tree, task)
        case Move():
            parent = tree.ancestors(task)[0]
            others = [child for child in parent.children if child != task.id]
            parent.children = (*others[: edit.position - 1], task.id, *others[edit.position - 1 :])
        case Finish():
            _finish(tree, task)
    reopen_ancestors(tree, task)
    if task.deleted and task.parent not in (None, ROOT) and not (parent := tree.ancestors(task)[0]).started:
        # With all its parts deleted before any work, it has to be attempted itself.
        parent.reopen(status_to_start(tree, parent))


def reopen_ancestors(tree: Tree, task: Subtask) -> None:
    """After a change, its parents must be checked afresh, and what a failure held back gets another look."""
    for ancestor in tree.ancestors(task):
        ancestor.reopen("split")
    _release(tree, tree.root)
    tree.rearranged()


def holds_pinned(tree: Tree, task: Subtask) -> bool:
    """Whether a milestone or an item that a person asked for is still to be met in or under this subtask."""
    return any(
        (below.own_pinned or (below.item and below.verbatim)) and not below.finished for below in tree.walk(task)
    )


def status_to_start(tree: Tree, task: Subtask) -> Literal["split", "todo"]:
    return "split" if any(not child.deleted for child in tree.children(task)) else "todo"


def _release(tree: Tree, task: Subtask) -> None:
    if task.status == "skipped" and not task.deleted:
        task.reopen(status_to_start(tree, task))
    if task.status == "split":
        for child in tree.children(task):
            _release(tree, child)


def insert(tree: Tree, parent: Subtask, place: int, specs: Sequence[SubtaskSpec], author: Author) -> list[Subtask]:
    added, earlier = list[Subtask](), _Earlier(tree.children(parent)[:place])
    for offset, spec in enumerate(specs):
        number = tree.issued[parent.id] = tree.issued.get(parent.id, 0) + 1
        task = Subtask(
            id=str(number) if parent.id == ROOT else f"{parent.id}.{number}",
            name=spec.name,
            goal=spec.goal,
            parent=parent.id,
            criticism=spec.criticism,
            ability=spec.ability or None,
            expand=spec.expand and not spec.subtasks,
            written=spec.milestones,
            own_pinned=spec.milestones if author == "person" else (),
            each_subtask=tree.each_subtask,
            verbatim=author == "person",
            returns=spec.returns,
            for_each=spec.for_each,
            may_fail=spec.may_fail,
            status="split" if spec.subtasks else "todo",
        )
        tree.tasks[task.id] = task
        parent.children = (*parent.children[: place + offset], task.id, *parent.children[place + offset :])
        task.needs = None if spec.needs is None else earlier.needed_by(task, spec.needs)
        if task.needs is None and parent.holds_list:  # Or any item that was left failed would hold it back.
            task.needs = tuple(each.id for each in added)
        earlier.add(task)
        _tie_to_source(tree, task)
        insert(tree, task, 0, spec.subtasks, author)
        added.append(task)
    return added


def _tie_to_source(tree: Tree, task: Subtask) -> None:
    """A `for_each` that names an earlier sibling needs it, and has it give a list."""
    if not isinstance(name := task.for_each, str):
        return
    earlier = takewhile(lambda sibling: sibling is not task, tree.siblings(task))
    for source in [sibling for sibling in earlier if sibling.is_called(name)][-1:]:
        task.needs = None if task.needs is None else tuple(dict.fromkeys([*task.needs, source.id]))
        if source.for_each is None and not source.started:
            source.returns = source.returns or A_LIST


class _Earlier:
    """Only earlier siblings can be needed, so there can be no cycle. The nearest of a name wins; ids serve too."""

    def __init__(self, siblings: Sequence[Subtask]) -> None:
        self._names: list[str] = []
        self._ids: dict[str, str] = {}
        for sibling in siblings:
            self.add(sibling)

    def add(self, sibling: Subtask) -> None:
        self._names.append(sibling.name)
        self._ids.setdefault(sibling.id, sibling.id)
        self._ids[sibling.name.casefold()] = sibling.id

    def needed_by(self, task: Subtask, names: Sequence[str]) -> tuple[str, ...]:
        for name in names:
            if name.strip().casefold() not in self._ids:
                valid = ", ".join(map(repr, self._names[-10:])) or "it has none"
                raise EditError(
                    f"{task.name!r} needs {name!r}, which is not an earlier sibling. A subtask can need only those "
                    f"before it, so that there is no cycle: {valid}"
                )
        return tuple(dict.fromkeys(self._ids[name.strip().casefold()] for name in names))


def _modify(tree: Tree, task: Subtask, edit: Modify, author: Author) -> None:
    submitted = task.submitted
    task.name = edit.name or task.name
    task.verbatim |= bool(edit.goal) and edit.goal != task.goal
    task.goal = edit.goal or task.goal
    if edit.milestones is not None:
        if author == "person":
            task.own_pinned = tuple(m for m in edit.milestones if m in task.own_pinned or m not in task.written)
            task.written = edit.milestones
        else:
            task.written = (*task.own_pinned, *(m for m in edit.milestones if m not in task.pinned))
    if edit.criticism is not None:
        task.criticism = edit.criticism
    if edit.ability is not None:
        task.ability = edit.ability or None
    if edit.needs is not None:
        earlier = _Earlier(tree.siblings(task)[: tree.place(task)])
        task.needs = None if edit.needs == "all" else earlier.needed_by(task, edit.needs)
    if edit.expand is not None:
        task.expand = edit.expand
    _retire_failed_children(tree, task)
    has_work_below = any(not child.finished for child in tree.children(task))
    task.reopen("split" if task.status == "split" or has_work_below else "todo")
    task.submitted = submitted and edit.recheck
    if author == "person":
        task.unmet = ()
    # Its dependencies count again, since one may just have been put before it.
    task.started = task.started and task.status == "split"


def _retire_failed_children(tree: Tree, task: Subtask) -> None:
    """A person's milestones go only when that person deletes them, never as the side effect of an edit above."""
    if task.status == "failed":
        for child in tree.children(task):
            if not holds_pinned(tree, child):
                _delete(tree, child)


def _delete(tree: Tree, task: Subtask) -> None:
    for below in tree.walk(task):
        if not below.finished:
            below.skip(deleted=True)


def _finish(tree: Tree, task: Subtask) -> None:
    for child in tree.children(task):
        if not holds_pinned(tree, child) and not any(below.status == "doing" for below in tree.walk(child)):
            _delete(tree, child)
    task.reopen("split")
