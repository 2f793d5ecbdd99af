"""Which edits are allowed. An edit is tried on a copy, so one that breaks a rule changes nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from branchwork.data_structure.edits import (
    Add,
    Author,
    Delete,
    Edit,
    EditError,
    Finish,
    Modify,
    Move,
    Split,
    apply_edit,
    holds_pinned,
)
from branchwork.data_structure.limits import MOST_SUBTASKS, Limits
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import one_line
from branchwork.data_structure.tree import Tree


class Kind(Protocol):
    """A kind of check that a plugin added."""

    def fault_in(self, arguments: Mapping[str, Any], for_each: bool) -> str: ...


@dataclass(frozen=True)
class Rules:
    """`interrupt` allows edits to work under way. `abilities` are those that a subtask may ask for.

    `droppable` are subtasks that a person has spoken about, so that a model may delete them for that person.
    """

    author: Author
    limits: Limits
    abilities: Collection[str] = ()
    interrupt: bool = False
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    droppable: Collection[str] = ()


def edited(tree: Tree, edits: Sequence[Edit], rules: Rules) -> Tree:
    """The tree after all the edits. Raises EditError, with the reason, if any of them is not allowed."""
    result = tree.copy()
    for edit in edits:
        _check(result, edit, rules)
        apply_edit(result, edit, rules.author)
    if len(result.tasks) - 1 > MOST_SUBTASKS:
        raise EditError(f"a run holds at most {MOST_SUBTASKS} subtasks")
    return result


def _check(tree: Tree, edit: Edit, rules: Rules) -> None:
    if edit.target not in tree.tasks:
        known = ", ".join([task.id for task in tree.walk() if not task.finished][:20])
        raise EditError(f"there is no subtask {one_line(edit.target, 40)!r}; the unfinished ones are {known}")
    task = tree[edit.target]
    if task.id == ROOT and not isinstance(edit, Split | Finish):
        raise EditError("0 is the user's goal: it can be given more subtasks, but it and its milestones cannot change")
    match edit:
        case Add():
            parent = tree.ancestors(task)[0]
            _check_open(parent, rules)
            _check_new(tree, parent, edit.subtasks, rules, kept=tree.children(parent))
        case Split():
            _check_open(task, rules)
            _check_retirement(tree, task, rules)
            _check_new(tree, task, edit.subtasks, rules, kept=[] if task.status == "failed" else tree.children(task))
        case Modify():
            _check_open(task, rules)
            _check_retirement(tree, task, rules)
            check_abilities(edit.ability, edit.milestones or (), rules)
            check_kinds(edit.milestones or (), rules, task.for_each is not None and not task.template)
            if edit.recheck and not task.submitted and not task.children:
                raise EditError(f"{task.id} has submitted no work to check again; leave recheck out")
        case Delete():
            for below in tree.walk(task):
                if below is task or not below.finished:
                    _check_open(below, rules)
            if rules.author == "model" and holds_pinned(tree, task) and task.id not in rules.droppable:
                raise EditError(
                    f"{task.id} has milestones that the user wrote, so it cannot be deleted; split or modify it"
                )
        case Move():
            _check_open(task, rules)
            _check_move(tree, task, edit.position)


def _check_open(task: Subtask, rules: Rules) -> None:
    if task.finished:
        raise EditError(f"{task.id} is {'deleted' if task.deleted else task.status}, and finished work is never edited")
    if task.status == "doing" and not rules.interrupt:
        raise EditError(f"{task.id} is being worked on, so it cannot be edited now")


def _check_retirement(tree: Tree, task: Subtask, rules: Rules) -> None:
    if task.status == "failed" and rules.author == "model":
        for child in tree.children(task):
            if holds_pinned(tree, child):
                raise EditError(
                    f"that would drop {child.id}, which has milestones that the user wrote; repair {child.id}"
                )


def _check_new(tree: Tree, parent: Subtask, specs: Sequence[SubtaskSpec], rules: Rules, kept: list[Subtask]) -> None:
    if not specs:
        raise EditError("give at least one subtask")
    for spec, depth in _flatten(specs, parent.depth + 1):
        if depth > rules.limits.max_depth:
            raise EditError(
                f"{spec.name!r} would be at depth {depth}, and the limit is {rules.limits.max_depth} (--max-depth); "
                "modify a subtask or add siblings instead"
            )
        if rules.author == "model" and len(spec.subtasks) > rules.limits.widest:
            raise EditError(f"{spec.name!r} has more than {rules.limits.widest} subtasks (--max-width); use fewer")
        if rules.author == "model" and spec.for_each == ():
            raise EditError(f"{spec.name!r} has an empty for_each, so nothing would be done; leave it out")
        check_abilities(spec.ability, spec.milestones, rules)
        check_kinds(spec.milestones, rules, spec.for_each is not None, f"{spec.name!r}: ")
    width = len(specs) + sum(not child.finished and child.wave is None for child in kept)
    if rules.author == "model" and width > (limit := rules.limits.widest):
        raise EditError(
            f"{parent.id} would have {width} unfinished subtasks, and the limit is {limit} (--max-width); use fewer"
        )


def _flatten(specs: Sequence[SubtaskSpec], depth: int) -> Iterator[tuple[SubtaskSpec, int]]:
    for spec in specs:
        yield spec, depth
        yield from _flatten(spec.subtasks, depth + 1)


def check_abilities(ability: str | None, milestones: Sequence[Milestone], rules: Rules) -> None:
    """Of a subtask, and of those who are to judge it."""
    if ability and ability not in rules.abilities:
        known = ", ".join(sorted(rules.abilities))
        raise EditError(
            f"no agent takes subtasks with the ability {one_line(ability, 60)!r}; the abilities are: {known}"
        )
    judges = sorted(set(rules.abilities) - {"task_execution"})
    for wanted in (each.ability for each in milestones if each.ability and each.ability not in judges):
        known = ", ".join([*judges, "task_evaluation"])
        raise EditError(f"no agent judges with the ability {one_line(wanted, 60)!r}; the abilities are: {known}")


def check_kinds(milestones: Sequence[Milestone], rules: Rules, for_each: bool = False, where: str = "") -> None:
    for name, arguments in ((each.check, each.with_) for each in milestones if each.check):
        if name not in rules.kinds:
            known = f"the kinds are: {', '.join(rules.kinds)}" if rules.kinds else "no plugin that adds one is loaded"
            raise EditError(f"{where}there is no kind of check {one_line(name, 60)!r} (a command goes in run); {known}")
        if fault := rules.kinds[name].fault_in(arguments, for_each):
            raise EditError(where + fault)


def _check_move(tree: Tree, task: Subtask, position: int) -> None:
    order = [sibling for sibling in tree.siblings(task) if sibling is not task]
    if not 1 <= position <= len(order) + 1:
        raise EditError(f"{task.id} can move to a position from 1 to {len(order) + 1}")
    if task.started:
        raise EditError(f"{task.id} has been started, so it cannot move")
    order.insert(position - 1, task)
    seen: set[str] = set()
    for sibling in order:
        # What it needs through a deleted sibling counts too; what only a deleted one needs does not.
        needs = [*sibling.needs, *(need.id for need in tree.dependencies(sibling))] if sibling.needs else []
        if not sibling.deleted and (missing := [need for need in needs if need not in seen]):
            raise EditError(f"{sibling.id} needs {missing[0]}, so it must stay after it")
        seen.add(sibling.id)
