"""The edits that turn a run's plan into the one that a person wrote. Pure."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from branchwork.cli.person.plan_view import live, walk
from branchwork.config.document import Place
from branchwork.data_structure import plan
from branchwork.data_structure.edits import Add, Delete, Edit, Modify, Move, Split
from branchwork.data_structure.plan import SubtaskSpec
from branchwork.data_structure.result import TaskResult
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import one_line
from branchwork.report.wording import own_milestones

Needs = tuple[str, ...] | None


class Entry(plan.Subtask):
    """A subtask in the editor. One without an `id` is new; `status` is only there to be read."""

    id: str | None = None
    status: str | None = None
    subtasks: tuple["Entry", ...] = ()

    @model_serializer(mode="wrap")
    def _id_first(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = serialize(self)
        return {key: fields[key] for key in ("id", "status", *fields) if key in fields}


class Mistake(Exception):
    """What is wrong with the person's plan, and where in it."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


def entries_of(tasks: Sequence[TaskResult]) -> tuple[Entry, ...]:
    return tuple(_entry(task).model_copy(update={"subtasks": entries_of(task.subtasks)}) for task in live(tasks))


def edits_between(before: Sequence[TaskResult], after: Sequence[Entry]) -> tuple[Edit, ...]:
    """Raises Mistake for what no edits can do. The run still holds the edits to its own rules and limits."""
    return tuple(_level(ROOT, before, after, ("subtasks",)))


def _entry(task: TaskResult) -> Entry:
    return Entry(
        **task.model_dump(include={"id", "name", "goal", "criticism", "ability", "needs", "expand"}),
        status=None if task.status in ("todo", "split") else task.status,
        milestones=own_milestones(task),
    )


def _level(parent: str, before: Sequence[TaskResult], after: Sequence[Entry], place: Place) -> Iterator[Edit]:
    """The edits for one list of siblings and all below it.

    A new subtask's id is not known until the run gives it, so none is ever a target: the others are put in order
    first, and the new ones go between them. Needs are set last, when all that they can name is in place.
    """
    old = {task.id: task for task in live(before)}
    _check_ids(old, after, place)
    needs = _needs(old, after, place)
    kept = [entry.id for entry in after if entry.id]
    removed = old.keys() - set(kept)
    reordered = kept != [key for key in old if key not in removed]
    last: list[Edit] = []
    for index, entry in enumerate(after):
        if entry.id is None:
            continue
        task = old[entry.id]
        edits = list(_level(task.id, task.subtasks, entry.subtasks, (*place, index, "subtasks")))
        if fixed := entry.model_fields_set & {"for_each", "may_fail", "returns"}:
            raise Mistake((*place, index, min(fixed)), f"{min(fixed)} cannot change; remove the id to make it anew")
        if changes := _changes(task, entry):
            edits.append(Modify(target=task.id, **changes))
        if needs[index] != task.needs:
            if reordered and task.needs:
                edits.append(Modify(target=task.id, needs=()))
            last.append(Modify(target=task.id, needs="all" if needs[index] is None else needs[index]))
        if task.status == "done" and (edits or needs[index] != task.needs):
            raise Mistake((*place, index), f"{task.id} is done, and finished work is never edited; put it back")
        yield from edits
    for key in sorted(removed):
        if old[key].status == "done":
            raise Mistake(place, f"{key} is done, and finished work is never removed; put it back")
        yield Delete(target=key)
    order = [task.id for task in before]
    if reordered:
        yield from _moves(order, kept, {key for key in kept if _started(old[key])}, place)
    yield from _additions(parent, old, order, after, needs, place)
    yield from last


def _check_ids(old: dict[str, TaskResult], after: Sequence[Entry], place: Place) -> None:
    seen: set[str] = set()
    for index, entry in enumerate(after):
        if entry.id is None:
            continue
        if entry.id in seen:
            raise Mistake((*place, index, "id"), f"the id {entry.id} is there twice; remove it from the copy")
        if entry.id not in old:
            fault = f"this parent has no subtask {one_line(entry.id, 40)!r}"
            raise Mistake((*place, index, "id"), f"{fault}; remove the id from one that is new or has a new parent")
        seen.add(entry.id)


def _needs(old: dict[str, TaskResult], after: Sequence[Entry], place: Place) -> list[Needs]:
    """Each entry's needs as the run takes them: the id of a subtask that exists, the name of a new one."""
    kept = {entry.id for entry in after}
    ids: dict[str, str] = {}
    names: dict[str, str] = {}
    found: list[Needs] = []
    for index, entry in enumerate(after):
        # A need for a deleted subtask may stay: it stands for what that one needed.
        gone = {need: need for need in (entry.id and old[entry.id].needs) or () if need not in kept}
        needs = []
        for need in entry.needs or ():
            if not (resolved := ids.get(need) or gone.get(need) or names.get(need.strip().casefold())):
                fault = f"{entry.name!r} needs {one_line(need, 60)!r}, which is not an earlier sibling"
                raise Mistake((*place, index, "needs"), f"{fault}; give the id or name of one above it, or remove it")
            needs.append(resolved)
        found.append(None if entry.needs is None else tuple(dict.fromkeys(needs)))
        names[entry.name.casefold()] = entry.id or entry.name
        if entry.id:
            ids[entry.id] = entry.id
    return found


def _changes(task: TaskResult, entry: Entry) -> dict[str, Any]:
    was = _entry(task)
    fields = ("name", "goal", "milestones", "criticism")
    changes = {name: getattr(entry, name) for name in fields if getattr(entry, name) != getattr(was, name)}
    if "goal" in changes and not entry.milestones:
        changes["milestones"] = ()  # The old goal may be written out as its only milestone.
    if (entry.ability or None) != was.ability:
        changes["ability"] = entry.ability or ""
    if entry.expand != was.expand and not entry.subtasks:
        changes["expand"] = entry.expand
    return changes


def _started(task: TaskResult) -> bool:
    return any(each.status in ("doing", "done", "failed") for each in walk([task]))


def _moves(order: list[str], wanted: list[str], fixed: set[str], place: Place) -> Iterator[Move]:
    """Sort `order`, which also holds deleted siblings, in place.

    Two subtasks pass each other only if they must, so needs that hold before and after hold after every move.
    """
    kept = set(wanted)
    rest = [key for key in order if key in kept]
    while rest:
        goal = wanted[-len(rest) :]
        ahead = rest[: rest.index(goal[0])]
        pairs = zip(rest[len(ahead) :], goal, strict=False)
        run = [key for key, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        if ahead and not fixed.intersection(ahead) and (run[0] in fixed or len(ahead) < len(run)):
            yield from (_move(order, key, order.index(run[-1])) for key in reversed(ahead))
        elif ahead and run[0] in fixed:
            raise Mistake(place, f"{run[0]} has been started, so it cannot move; put it back in its place")
        elif ahead:
            run = run[:1]
            yield _move(order, run[0], order.index(ahead[0]))
        rest = [*ahead, *rest[len(ahead) + len(run) :]]


def _move(order: list[str], key: str, index: int) -> Move:
    order.remove(key)
    order.insert(index, key)
    return Move(target=key, position=index + 1)


def _additions(
    parent: str, old: dict[str, TaskResult], order: list[str], after: Sequence[Entry], needs: list[Needs], place: Place
) -> Iterator[Edit]:
    for new, group in groupby(range(len(after)), lambda index: after[index].id is None):
        if not new:
            continue
        indexes = list(group)
        specs = tuple(_spec(after[index], needs[index], (*place, index)) for index in indexes)
        if indexes[0] and (previous := after[indexes[0] - 1].id):
            yield Add(target=previous, subtasks=specs)
        elif len(specs) < len(after) and (first := after[len(specs)].id):
            if _started(old[first]):
                raise Mistake((*place, 0), f"{first} has been started, so nothing can go before it; put this after it")
            yield Add(target=first, subtasks=specs)
            yield Move(target=first, position=order.index(first) + 1 + len(specs))
        else:
            yield Split(target=parent, subtasks=specs)


def _spec(entry: Entry, needs: Needs, place: Place) -> SubtaskSpec:
    below = (*place, "subtasks")
    _check_ids({}, entry.subtasks, below)
    children = zip(entry.subtasks, _needs({}, entry.subtasks, below), strict=True)
    subtasks = tuple(_spec(child, own, (*below, index)) for index, (child, own) in enumerate(children))
    fields = {name: getattr(entry, name) for name in SubtaskSpec.model_fields}
    return SubtaskSpec(**fields | {"needs": needs, "subtasks": subtasks})
