"""The plan tree: subtasks, their order, and what each depends on."""

import json
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.ready_queue import Readiness, ReadyQueue
from branchwork.data_structure.subtask import ROOT, Subtask


@dataclass(slots=True)
class Tree:
    """Subtasks by id. `issued` counts the children that each one has ever had, so that no id is given twice."""

    tasks: dict[str, Subtask]
    issued: dict[str, int] = field(default_factory=dict)
    each_subtask: tuple[Milestone, ...] = ()
    _queues: dict[str, ReadyQueue] = field(default_factory=dict, init=False, compare=False, repr=False)

    @classmethod
    def for_goal(
        cls, goal: str, milestones: tuple[Milestone, ...] = (), each_subtask: tuple[Milestone, ...] = ()
    ) -> "Tree":
        root = Subtask(ROOT, "Goal", goal, written=milestones, own_pinned=milestones, expand=True)
        return cls({ROOT: root}, each_subtask=each_subtask)

    def __getitem__(self, task_id: str) -> Subtask:
        return self.tasks[task_id]

    @property
    def root(self) -> Subtask:
        return self.tasks[ROOT]

    def worker(self, task_id: str, rival: int) -> Subtask:
        return self.tasks[task_id].rivals[rival - 1] if rival else self.tasks[task_id]

    def workers(self) -> Iterator[Subtask]:
        """Every subtask and every rival."""
        return (each for task in self.tasks.values() for each in (task, *task.rivals))

    def copy(self) -> "Tree":
        return Tree({key: copy(task) for key, task in self.tasks.items()}, dict(self.issued), self.each_subtask)

    def children(self, task: Subtask) -> list[Subtask]:
        return [self.tasks[child] for child in task.children]

    def spec(self, task: Subtask) -> SubtaskSpec:
        """As a plan file would hold it, without what was deleted."""
        return SubtaskSpec(
            name=task.name,
            goal=task.goal,
            milestones=task.written,
            criticism=task.criticism,
            ability=task.ability,
            needs=None if task.needs is None else tuple(need.name for need in self.dependencies(task)),
            expand=task.expand,
            for_each=task.for_each,
            may_fail=task.may_fail,
            returns=task.returns,
            subtasks=tuple(self.spec(child) for child in self.children(task) if not child.deleted),
        )

    def siblings(self, task: Subtask) -> list[Subtask]:
        """In order, the subtask itself included."""
        return [task] if task.parent is None else self.children(self.tasks[task.parent])

    def place(self, task: Subtask) -> int:
        """Among its siblings, from 0."""
        return 0 if task.parent is None else self._queue(self.tasks[task.parent]).places[task.id]

    def start(self, task: Subtask) -> None:
        """Work on it has begun, and so on its ancestors."""
        task.started = True
        if task.parent is not None:
            self._queue(self.tasks[task.parent]).start(task)
            self.start(self.tasks[task.parent])

    def rearranged(self) -> None:
        """To be called when a subtask's needs change, one that has ended is reopened, or one ends out of turn."""
        self._queues.clear()

    def _queue(self, parent: Subtask) -> ReadyQueue:
        queue = self._queues.get(parent.id)
        if queue is None or queue.ids is not parent.children:
            queue = self._queues[parent.id] = ReadyQueue(parent.children, self.children(parent))
        return queue

    def ancestors(self, task: Subtask) -> list[Subtask]:
        """Nearest first, ending with the root."""
        if task.parent is None:
            return []
        return [self.tasks[task.parent], *self.ancestors(self.tasks[task.parent])]

    def item(self, task: Subtask) -> Any:
        """The item of a `for_each` that it works on, or None."""
        return json.loads(next((each.item for each in (task, *self.ancestors(task)) if each.item), "null"))

    def in_item(self, task: Subtask) -> bool:
        return any(each.item for each in (task, *self.ancestors(task)))

    def returns(self, task: Subtask) -> dict[str, Any] | None:
        """The JSON Schema of its result. A typed subtask that is split takes its result from its last child."""
        if task.returns or task.parent is None:
            return task.returns
        wanted = self.returns(parent := self.tasks[task.parent])
        return wanted if wanted and self.tasks[task.id] is self.last_child(parent) else None

    def passed_by_children(self, task: Subtask) -> list[int]:
        """The places of its open `each_subtask` milestones, if all the work under it has been judged by them.

        What it did itself before it was split has not, nor has what a child left behind when it was dropped.
        """
        dropped = (below for child in self.children(task) if child.deleted for below in self.walk(child))
        if task.attempts or any(below.attempts and below.status != "done" for below in dropped):
            return []
        own = len(task.own_milestones)
        places = enumerate(task.standing, own) if task.children else ()
        return [place for place, each in places if not each.by_code and place not in task.verdicts]

    def last_child(self, task: Subtask) -> Subtask | None:
        return next((child for child in reversed(self.children(task)) if not child.deleted), None)

    def walk(self, task: Subtask | None = None) -> Iterator[Subtask]:
        """In order, depth first, parents before their children."""
        task = task or self.root
        yield task
        for child in task.children:
            yield from self.walk(self.tasks[child])

    def remaining(self) -> list[Subtask]:
        """The subtasks that still have to be worked on, in order."""
        return [task for task in self.walk() if task.status in ("todo", "doing")]

    def next_subtask(self) -> Subtask | None:
        return next(iter(self.remaining()), None)

    def dependencies(self, task: Subtask) -> list[Subtask]:
        """The earlier siblings that it needs. A deleted one stands for its own needs and its replacements."""
        if task.needs is not None and not any(self.tasks[need].deleted for need in task.needs):
            return sorted((self.tasks[need] for need in task.needs), key=self.place)
        earlier = [] if task.parent is None else self._queue(self.tasks[task.parent]).children[: self.place(task)]
        if task.needs is None:
            return [sibling for sibling in earlier if not sibling.deleted]
        wanted = set(task.needs)
        while True:
            gone = {sibling.id: sibling for sibling in earlier if sibling.deleted and sibling.id in wanted}
            more = {sibling.id for sibling in earlier if sibling.added_after in gone}
            for place, sibling in enumerate(earlier):
                if sibling.id in gone:
                    more.update(sibling.needs if sibling.needs is not None else (s.id for s in earlier[:place]))
            if more <= wanted:
                return [sibling for sibling in earlier if sibling.id in wanted and not sibling.deleted]
            wanted |= more

    def builds_on(self, task: Subtask) -> list[Subtask]:
        """The siblings whose results it is told. An item of a task list needs few, and comes after all before it."""
        listed = task.parent is not None and self.tasks[task.parent].holds_list
        return self.siblings(task)[: self.place(task)] if listed else self.dependencies(task)

    def open_children(self, parent: Subtask, most: int) -> list[tuple[Subtask, Readiness]]:
        """Those under way, and up to `most` each of those that can start and that a failure holds back, in order."""
        return self._queue(parent).due(most, self.dependencies)
